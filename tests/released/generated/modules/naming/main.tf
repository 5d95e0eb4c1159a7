output "text" {
  value = file("${path.module}/../../policies/base.json")
}
