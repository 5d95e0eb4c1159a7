terraform {
  backend "local" {}
}

variable "note" { default = "first" }

resource "terraform_data" "path" {
  triggers_replace = [path.cwd, md5(abspath(path.module))]
}

resource "terraform_data" "note" {
  triggers_replace = [var.note, abspath("note.txt")]

  provisioner "local-exec" {
    command = "cat ${abspath("note.txt")}"
  }
}
