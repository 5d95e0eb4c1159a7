module "api" {
  source      = "../../modules/service"
  environment = "staging"
  name        = "api"
  replicas    = 2
}

output "hosts" {
  value = module.api.hosts
}
