terraform {
  backend "local" {}
}

variable "size" {}

module "echo" {
  source = "../modules/echo"
  text   = "size ${var.size} in ${terraform.workspace}"
}

output "text" {
  value = module.echo.text
}
