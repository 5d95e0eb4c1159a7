terraform {
  backend "local" {}
}

data "terraform_remote_state" "upstream" {
  backend = "local"
  config  = { path = "../upstream/terraform.tfstate" }
}

resource "terraform_data" "a" {
  input = "${data.terraform_remote_state.upstream.outputs.text} and previewed"

  provisioner "local-exec" {
    command = "test -z \"$FAIL\""
  }
}
