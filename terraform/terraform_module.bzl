"""Exports `terraform_module`."""

load("//terraform/private:engines.bzl", "TERRAFORM")
load("//terraform/private:module.bzl", "module_rule")

terraform_module = module_rule(TERRAFORM)
