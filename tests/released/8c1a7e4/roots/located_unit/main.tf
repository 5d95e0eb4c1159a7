terraform {
  backend "local" {}
}

variable "dir" {}
variable "top" {}
variable "note" { default = "first" }

resource "terraform_data" "path" {
  triggers_replace = [var.dir, var.top]
}

resource "terraform_data" "note" {
  triggers_replace = var.note

  provisioner "local-exec" {
    command = "cat ${var.dir}/note.txt"
  }
}
