"""Exports `tofu_fmt_aspect`."""

load("//terraform/private:aspects.bzl", "fmt_aspect")
load("//terraform/private:engines.bzl", "TOFU")

tofu_fmt_aspect = fmt_aspect(TOFU)
