terraform {
  backend "local" {}
}

variable "name" {}

output "name" {
  value = var.name
}
