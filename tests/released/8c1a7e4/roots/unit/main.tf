variable "text" {}

resource "terraform_data" "a" {
  input = var.text
}
