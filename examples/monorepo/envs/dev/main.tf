module "api" {
  source      = "../../modules/service"
  environment = "dev"
  name        = "api"
  replicas    = 1
}

output "hosts" {
  value = module.api.hosts
}
