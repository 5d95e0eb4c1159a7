include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//echo"
}

dependency "net" {
  config_path = "../net"
}

dependencies {
  paths = ["../dns"]
}

inputs = {
  text = "web in ${dependency.net.outputs.text}"
}
