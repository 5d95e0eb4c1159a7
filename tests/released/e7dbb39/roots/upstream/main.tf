terraform {
  backend "local" {}
}

resource "terraform_data" "a" {
  input = "reviewed"
}

output "text" {
  value = terraform_data.a.output
}
