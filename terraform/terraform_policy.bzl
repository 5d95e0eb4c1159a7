"""Exports `terraform_policy`."""

load("//terraform/private:engines.bzl", "TERRAFORM")
load("//terraform/private:policy.bzl", "policy_rule")

terraform_policy = policy_rule(TERRAFORM)
