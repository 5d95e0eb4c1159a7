terraform {
  backend "local" {}
}

variable "subnets" {
  type = list(string)
}

variable "database_host" {
  type = string
}

variable "database_password" {
  type      = string
  sensitive = true
}

resource "terraform_data" "server" {
  input            = cidrhost(var.subnets[1], 10)
  triggers_replace = [var.database_host, var.database_password]
}

output "url" {
  value = "http://${terraform_data.server.output}"
}
