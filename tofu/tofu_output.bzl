"""Exports `tofu_output`."""

load("//terraform/private:stack.bzl", "output_rule")

tofu_output = output_rule()
