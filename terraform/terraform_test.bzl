"""Exports `terraform_test`."""

load("//terraform/private:checks.bzl", "native_test_rule")
load("//terraform/private:engines.bzl", "TERRAFORM")

terraform_test = native_test_rule(TERRAFORM)
