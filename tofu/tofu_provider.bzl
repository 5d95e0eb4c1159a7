"""Exports `tofu_provider`."""

load("//terraform/private:provider.bzl", "provider_rule")

tofu_provider = provider_rule()
