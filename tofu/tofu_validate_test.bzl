"""Exports `tofu_validate_test`."""

load("//terraform/private:checks.bzl", "validate_test_rule")
load("//terraform/private:engines.bzl", "TOFU")

tofu_validate_test = validate_test_rule(TOFU)
