"""Exports `terraform_providers_lock_test`."""

load("//terraform/private:checks.bzl", "providers_lock_test_rule")

terraform_providers_lock_test = providers_lock_test_rule()
