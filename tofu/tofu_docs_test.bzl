"""Exports `tofu_docs_test`."""

load("//terraform/private:tool_checks.bzl", "documents", _tofu_docs_test = "tofu_docs_test")

def tofu_docs_test(name, **kwargs):
    """Fails if terraform-docs would change a module's documentation.

    Args:
        name: The target's name.
        **kwargs: The other attributes of the rule.
    """
    _tofu_docs_test(name = name, **({"documents": documents()} | kwargs))
