include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//echo"
}

inputs = {
  text = "net"
}
