"""Exports `tofu_stack_test`."""

load("//terraform/private:stack.bzl", "stack_test_rule")

tofu_stack_test = stack_test_rule()
