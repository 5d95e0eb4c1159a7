module "m" {
  source = "gcs::https://www.googleapis.com/storage/v1/modules/vpc.zip"
}

output "m" {
  value = module.m.text
}
