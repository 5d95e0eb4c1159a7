"""Exports `tofu_module`."""

load("//terraform/private:engines.bzl", "TOFU")
load("//terraform/private:module.bzl", "module_rule")

tofu_module = module_rule(TOFU)
