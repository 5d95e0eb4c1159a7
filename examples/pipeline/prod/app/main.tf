terraform {
  backend "s3" {
    bucket       = "acme-state"
    key          = "prod/app.tfstate"
    region       = "us-east-1"
    use_lockfile = true
  }
}

module "app" {
  source = "../../modules/app"
  subnet = "10.1.1.0/24"
}
