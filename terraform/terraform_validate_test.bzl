"""Exports `terraform_validate_test`."""

load("//terraform/private:checks.bzl", "validate_test_rule")
load("//terraform/private:engines.bzl", "TERRAFORM")

terraform_validate_test = validate_test_rule(TERRAFORM)
