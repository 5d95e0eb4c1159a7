variable "range" {
  type = string
}

resource "terraform_data" "subnet" {
  input = cidrsubnet(var.range, 8, 1)
}

output "subnet" {
  value = terraform_data.subnet.output
}
