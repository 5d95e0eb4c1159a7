"""Exports `terraform_lint_test`."""

load("//terraform/private:engines.bzl", "TERRAFORM")
load("//terraform/private:tool_checks.bzl", "lint_test_rule")

terraform_lint_test = lint_test_rule(TERRAFORM)
