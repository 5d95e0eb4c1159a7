"""Exports `terraform_providers_lock`."""

load("//terraform/private:engines.bzl", "TERRAFORM")
load("//terraform/private:updaters.bzl", "providers_lock_rule")

terraform_providers_lock = providers_lock_rule(TERRAFORM)
