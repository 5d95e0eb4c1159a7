"""Exports `tofu_docs`."""

load("//terraform/private:engines.bzl", "TOFU")
load("//terraform/private:tool_checks.bzl", "docs_rule")

tofu_docs = docs_rule(TOFU)
