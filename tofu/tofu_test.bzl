"""Exports `tofu_test`."""

load("//terraform/private:checks.bzl", "native_test_rule")
load("//terraform/private:engines.bzl", "TOFU")

tofu_test = native_test_rule(TOFU)
