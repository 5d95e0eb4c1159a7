"""Exports `terraform_output`."""

load("//terraform/private:stack.bzl", "output_rule")

terraform_output = output_rule()
