"""Exports `tofu_validate_aspect`."""

load("//terraform/private:aspects.bzl", "validate_aspect")
load("//terraform/private:engines.bzl", "TOFU")

tofu_validate_aspect = validate_aspect(TOFU)
