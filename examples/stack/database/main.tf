terraform {
  backend "local" {}
}

variable "subnets" {
  type = list(string)
}

resource "terraform_data" "server" {
  input = cidrhost(var.subnets[0], 10)
}

output "host" {
  value = terraform_data.server.output
}

output "password" {
  value     = sha1(terraform_data.server.id)
  sensitive = true
}
