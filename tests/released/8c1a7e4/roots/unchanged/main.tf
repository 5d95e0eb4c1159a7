terraform {
  backend "local" {}
}

resource "terraform_data" "a" {
  input = "unchanged"
}

output "id" {
  value = terraform_data.a.output
}
