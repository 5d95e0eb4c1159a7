terraform {
  backend "local" {}
}

variable "network" {}
variable "answer" {}

resource "terraform_data" "a" {
  input = "${var.answer} in ${var.network}"

  provisioner "local-exec" {
    command = "out/tool"
  }
}
