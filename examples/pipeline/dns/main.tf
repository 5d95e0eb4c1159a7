terraform {
  backend "s3" {
    bucket       = "acme-state"
    key          = "dns.tfstate"
    region       = "us-east-1"
    use_lockfile = true
  }
}

resource "terraform_data" "zone" {
  input = "example.com"
}
