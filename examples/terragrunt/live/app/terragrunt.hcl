include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//app"
}

dependency "network" {
  config_path = "../network"

  mock_outputs                            = { subnet = "192.0.2.0/24" }
  mock_outputs_allowed_terraform_commands = ["plan", "validate"]
}

inputs = {
  subnet = dependency.network.outputs.subnet
}
