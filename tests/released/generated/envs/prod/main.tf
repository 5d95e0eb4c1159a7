terraform {
  backend "local" {}
}

module "naming" {
  source = "../../modules/naming"
}

output "motd" {
  value = [file(".motd"), fileset("../../teams", "*.yml")]
}
