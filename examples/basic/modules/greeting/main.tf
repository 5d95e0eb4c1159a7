variable "name" {
  type = string
}

output "text" {
  value = trimspace(templatefile("${path.module}/greeting.tftpl", { name = var.name }))
}
