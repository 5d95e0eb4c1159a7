terraform {
  backend "local" {}
}

resource "terraform_data" "old" {}

resource "terraform_data" "quick" {
  depends_on = [terraform_data.old]
}

resource "terraform_data" "slow" {
  depends_on = [terraform_data.quick]
  input      = "second"

  provisioner "local-exec" {
    command = "eval \"$WHILE_CREATING\""
  }
}

output "id" {
  value = terraform_data.slow.output
}
