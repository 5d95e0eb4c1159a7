"""Exports `terraform_docs`."""

load("//terraform/private:engines.bzl", "TERRAFORM")
load("//terraform/private:tool_checks.bzl", "docs_rule")

terraform_docs = docs_rule(TERRAFORM)
