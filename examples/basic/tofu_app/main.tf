terraform {
  required_providers {
    null = {
      source  = "hashicorp/null"
      version = "~> 3.2"
    }
    random = {
      source  = "hashicorp/random"
      version = "~> 3.9"
    }
  }
}

resource "random_pet" "name" {}

module "greeting" {
  source = "../modules/greeting"
  name   = random_pet.name.id
}

resource "null_resource" "greeter" {
  triggers = {
    greeting = module.greeting.text
  }
}

output "greeting" {
  value = module.greeting.text
}
