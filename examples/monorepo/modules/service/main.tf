terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = "~> 3.9"
    }
  }
}

variable "environment" {
  type = string
}

variable "name" {
  type = string
}

variable "replicas" {
  type = number
}

module "naming" {
  source = "../naming"
  parts  = [var.environment, var.name]
}

resource "random_pet" "replica" {
  count  = var.replicas
  prefix = module.naming.id
}

output "hosts" {
  value = random_pet.replica[*].id
}
