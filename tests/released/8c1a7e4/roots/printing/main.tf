terraform {
  backend "local" {}
}

variable "note" { default = "first" }

data "local_command" "here" {
  command   = "sh"
  arguments = ["-c", "printf %s \"$PWD\""]
}

resource "terraform_data" "path" {
  triggers_replace = data.local_command.here.stdout
}

resource "terraform_data" "note" {
  triggers_replace = var.note

  provisioner "local-exec" {
    command = "cat ${data.local_command.here.stdout}/note.txt"
  }
}
