terraform {
  backend "s3" {
    bucket       = "acme-state"
    key          = "app.tfstate"
    region       = "us-east-1"
    use_lockfile = true
  }
}

data "terraform_remote_state" "network" {
  backend = "s3"
  config = {
    bucket = "acme-state"
    key    = "network.tfstate"
    region = "us-east-1"
  }
}

resource "terraform_data" "database" {
  input = cidrhost(data.terraform_remote_state.network.outputs.subnet, 10)
}
