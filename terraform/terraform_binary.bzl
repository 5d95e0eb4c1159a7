"""Exports `terraform_binary`."""

load("//terraform/private:binary.bzl", _terraform_binary = "terraform_binary")
load("//terraform/private:settings.bzl", "encode_inputs")

def terraform_binary(name, inputs = {}, **kwargs):
    """Runs Terraform on a root module.

    Args:
        name: The target's name.
        inputs: Values for the root's variables, of any type that JSON has.
        **kwargs: The other attributes of the rule.
    """
    _terraform_binary(name = name, inputs = encode_inputs(inputs), **kwargs)
