resource "terraform_data" "a" {
  provisioner "local-exec" {
    command = "touch $MARKER; while [ -e $MARKER ]; do sleep 0.1; done"
  }
}
