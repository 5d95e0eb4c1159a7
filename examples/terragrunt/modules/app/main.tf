variable "subnet" {
  type = string
}

resource "terraform_data" "address" {
  input = cidrhost(var.subnet, 10)
}

output "address" {
  value = terraform_data.address.output
}
