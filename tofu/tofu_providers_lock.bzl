"""Exports `tofu_providers_lock`."""

load("//terraform/private:engines.bzl", "TOFU")
load("//terraform/private:updaters.bzl", "providers_lock_rule")

tofu_providers_lock = providers_lock_rule(TOFU)
