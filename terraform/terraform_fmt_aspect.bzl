"""Exports `terraform_fmt_aspect`."""

load("//terraform/private:aspects.bzl", "fmt_aspect")
load("//terraform/private:engines.bzl", "TERRAFORM")

terraform_fmt_aspect = fmt_aspect(TERRAFORM)
