variable "subnet" {
  type = string
}

resource "terraform_data" "database" {
  input = cidrhost(var.subnet, 10)
}
