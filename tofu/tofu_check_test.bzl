"""Exports `tofu_check_test`."""

load("//terraform/private:tool_checks.bzl", "check_test_rule")

tofu_check_test = check_test_rule()
