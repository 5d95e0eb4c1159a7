module "registry" {
  source = "acme/literal/null"
  version = "~> 1.0"
}
output "registry" {
  value = module.registry.text
}

module "private" {
  source = "$SECURE_HOST/acme/private/null"
}
output "private" {
  value = module.private.text
}

module "archive" {
  source = "https://cdn.test/plain.zip"
}
output "archive" {
  value = module.archive.text
}

module "query" {
  source = "https://cdn.test/download?archive=zip&id=7"
}
output "query" {
  value = module.query.text
}

module "github" {
  source = "github.com/acme/public?ref=v1"
}
output "github" {
  value = module.github.text
}

module "git" {
  source = "git::https://github.com/acme/hidden.git?ref=v1"
}
output "git" {
  value = module.git.text
}
