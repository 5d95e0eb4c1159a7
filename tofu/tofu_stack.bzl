"""Exports `tofu_stack`."""

load("//terraform/private:stack.bzl", "stack_rule")

tofu_stack = stack_rule()
