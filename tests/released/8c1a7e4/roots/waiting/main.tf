terraform {
  backend "local" {}
}

variable "second" {}

resource "terraform_data" "a" {
  input = "waited for ${var.second}"
}
