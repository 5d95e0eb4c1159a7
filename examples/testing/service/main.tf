terraform {
  required_providers {
    null = {
      source  = "hashicorp/null"
      version = "~> 3.2"
    }
  }
}

variable "zones" {
  type = set(string)

  validation {
    condition     = length(var.zones) > 0
    error_message = "A service needs at least one zone."
  }
}

resource "null_resource" "instance" {
  for_each = var.zones
}

output "instances" {
  value = { for zone, instance in null_resource.instance : zone => instance.id }
}
