"""Exports `tofu_binary`."""

load("//terraform/private:binary.bzl", _tofu_binary = "tofu_binary")
load("//terraform/private:settings.bzl", "encode_inputs", "encode_reads", "fixed_wave", "without_repeats")

def tofu_binary(name, inputs = {}, reads = [], wave = 0, **kwargs):
    """Runs OpenTofu on a root module.

    Args:
        name: The target's name.
        inputs: Values for the root's variables, of any type that JSON has.
        reads: The binaries of all the states that its reads can mean, where their addresses cannot be worked out.
        wave: A stack applies it only once all roots of lower waves in that run have succeeded, and destroys it before them.
        **kwargs: The other attributes of the rule.
    """
    _tofu_binary(name = name, inputs = encode_inputs(inputs), reads = encode_reads(reads), wave = fixed_wave(wave), **without_repeats(kwargs))
