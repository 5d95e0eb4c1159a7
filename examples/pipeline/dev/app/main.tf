terraform {
  backend "s3" {
    bucket       = "acme-state"
    key          = "dev/app.tfstate"
    region       = "us-east-1"
    use_lockfile = true
  }
}

data "terraform_remote_state" "network" {
  backend = "s3"
  config = {
    bucket = "acme-state"
    key    = "dev/network.tfstate"
    region = "us-east-1"
  }
}

module "app" {
  source = "../../modules/app"
  subnet = data.terraform_remote_state.network.outputs.subnet
}
