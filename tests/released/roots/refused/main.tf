terraform {
  backend "http" {
    address = "$URL/state/app"
  }
}

resource "terraform_data" "a" {}
