terraform {
  backend "local" {}

  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "a passphrase for the test"
      iterations = 200000
    }
    method "aes_gcm" "m" {
      keys = key_provider.pbkdf2.k
    }
    plan {
      method = method.aes_gcm.m
    }
  }
}

variable "network" {}
variable "answer" {}

resource "terraform_data" "a" {
  input = "${var.answer} in ${var.network}"

  provisioner "local-exec" {
    command = "out/tool"
  }
}
