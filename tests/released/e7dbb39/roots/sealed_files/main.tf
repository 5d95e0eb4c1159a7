terraform {
  backend "local" {}

  encryption {
    key_provider "pbkdf2" "k" {
      passphrase    = "a passphrase for the test"
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "m" {
      keys = key_provider.pbkdf2.k
    }
    plan {
      method = method.aes_gcm.m
    }
  }
}

resource "terraform_data" "a" {
  provisioner "local-exec" {
    command = "cat out/written.txt"
  }
}
