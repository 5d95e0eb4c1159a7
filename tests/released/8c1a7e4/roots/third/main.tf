terraform {
  backend "local" {}
}

variable "unchanged" {}

resource "terraform_data" "a" {
  input = "third after ${var.unchanged}"
}
