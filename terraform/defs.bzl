"""All rules and aspects for Terraform. Each can also be loaded from a file of its own name."""

load(":terraform_binary.bzl", _terraform_binary = "terraform_binary")
load(":terraform_external_module.bzl", _terraform_external_module = "terraform_external_module")
load(":terraform_fmt_aspect.bzl", _terraform_fmt_aspect = "terraform_fmt_aspect")
load(":terraform_fmt_test.bzl", _terraform_fmt_test = "terraform_fmt_test")
load(":terraform_module.bzl", _terraform_module = "terraform_module")
load(":terraform_output.bzl", _terraform_output = "terraform_output")
load(":terraform_plan_test.bzl", _terraform_plan_test = "terraform_plan_test")
load(":terraform_policy.bzl", _terraform_policy = "terraform_policy")
load(":terraform_provider.bzl", _terraform_provider = "terraform_provider")
load(":terraform_providers_lock.bzl", _terraform_providers_lock = "terraform_providers_lock")
load(":terraform_providers_lock_test.bzl", _terraform_providers_lock_test = "terraform_providers_lock_test")
load(":terraform_stack.bzl", _terraform_stack = "terraform_stack")
load(":terraform_stack_test.bzl", _terraform_stack_test = "terraform_stack_test")
load(":terraform_test.bzl", _terraform_test = "terraform_test")
load(":terraform_validate_aspect.bzl", _terraform_validate_aspect = "terraform_validate_aspect")
load(":terraform_validate_test.bzl", _terraform_validate_test = "terraform_validate_test")

terraform_binary = _terraform_binary
terraform_external_module = _terraform_external_module
terraform_fmt_aspect = _terraform_fmt_aspect
terraform_fmt_test = _terraform_fmt_test
terraform_module = _terraform_module
terraform_output = _terraform_output
terraform_plan_test = _terraform_plan_test
terraform_policy = _terraform_policy
terraform_provider = _terraform_provider
terraform_providers_lock = _terraform_providers_lock
terraform_providers_lock_test = _terraform_providers_lock_test
terraform_stack = _terraform_stack
terraform_stack_test = _terraform_stack_test
terraform_test = _terraform_test
terraform_validate_aspect = _terraform_validate_aspect
terraform_validate_test = _terraform_validate_test
