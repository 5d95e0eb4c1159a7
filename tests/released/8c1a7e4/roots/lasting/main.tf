resource "terraform_data" "a" {
  input = "lasting in ${terraform.workspace}"
}
