"""Exports `terraform_plan_test`."""

load("//terraform/private:plan_test.bzl", "with_plan_tags", _terraform_plan_test = "terraform_plan_test")
load("//terraform/private:settings.bzl", "encode_inputs")

def terraform_plan_test(name, inputs = {}, tags = [], **kwargs):
    """Plans a root module with Terraform, and keeps the plan for review.

    Args:
        name: The target's name.
        inputs: Values for the root's variables, of any type that JSON has.
        tags: Added to those that let a plan reach the network and keep it out of caches.
        **kwargs: The other attributes of the rule.
    """
    _terraform_plan_test(
        name = name,
        inputs = encode_inputs(inputs),
        tags = with_plan_tags(tags),
        **kwargs
    )
