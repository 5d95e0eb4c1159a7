"""Exports `tofu_external_module`."""

load("//terraform/private:external_module.bzl", "external_module_rule")

tofu_external_module = external_module_rule()
