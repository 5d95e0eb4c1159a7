terraform {
  backend "http" {
    address = "$URL/state/app"
  }
}

variable "network" {}
variable "region" {}
variable "sizes" {}
variable "owner" {}
variable "exit_code" {}
variable "password" {
  sensitive = true
}

module "child" {
  source = "./child"
}

resource "null_resource" "a" {
  triggers = { exit_code = var.exit_code }

  provisioner "local-exec" {
    command = "exit ${var.exit_code}"
  }
}

output "place" {
  value = "${var.network} in ${var.region}"
}

output "password" {
  value     = var.password
  sensitive = true
}
