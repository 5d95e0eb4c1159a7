terraform {
  backend "local" {}
}

module "naming" {
  source = "../../modules/naming"
}
