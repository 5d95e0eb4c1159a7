"""Exports `tofu_policy`."""

load("//terraform/private:engines.bzl", "TOFU")
load("//terraform/private:policy.bzl", "policy_rule")

tofu_policy = policy_rule(TOFU)
