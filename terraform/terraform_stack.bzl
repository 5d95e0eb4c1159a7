"""Exports `terraform_stack`."""

load("//terraform/private:stack.bzl", "stack_rule")

terraform_stack = stack_rule()
