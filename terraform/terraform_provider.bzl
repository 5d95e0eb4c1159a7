"""Exports `terraform_provider`."""

load("//terraform/private:provider.bzl", "provider_rule")

terraform_provider = provider_rule()
