terraform {
  backend "local" {}
}

variable "id" {
  default = "net-1"
}

output "id" {
  value = var.id
}
