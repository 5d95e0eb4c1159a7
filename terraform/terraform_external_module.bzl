"""Exports `terraform_external_module`."""

load("//terraform/private:external_module.bzl", "external_module_rule")

terraform_external_module = external_module_rule()
