module "api" {
  source      = "../../modules/service"
  environment = "prod"
  name        = "api"
  replicas    = 3
}

output "hosts" {
  value = module.api.hosts
}
