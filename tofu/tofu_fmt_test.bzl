"""Exports `tofu_fmt_test`."""

load("//terraform/private:checks.bzl", "fmt_test_rule")
load("//terraform/private:engines.bzl", "TOFU")

tofu_fmt_test = fmt_test_rule(TOFU)
