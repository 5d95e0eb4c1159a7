"""Exports `tofu_lint_test`."""

load("//terraform/private:engines.bzl", "TOFU")
load("//terraform/private:tool_checks.bzl", "lint_test_rule")

tofu_lint_test = lint_test_rule(TOFU)
