"""Exports `terraform_stack_test`."""

load("//terraform/private:stack.bzl", "stack_test_rule")

terraform_stack_test = stack_test_rule()
