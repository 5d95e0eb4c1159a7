"""Exports `terraform_validate_aspect`."""

load("//terraform/private:aspects.bzl", "validate_aspect")
load("//terraform/private:engines.bzl", "TERRAFORM")

terraform_validate_aspect = validate_aspect(TERRAFORM)
