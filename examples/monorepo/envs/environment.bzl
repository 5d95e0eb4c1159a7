"""The targets that every environment has."""

load("@rules_terraform//terraform:defs.bzl", "terraform_binary", "terraform_fmt_test", "terraform_module", "terraform_providers_lock_test", "terraform_validate_test")

def environment(name, deps):
    """Declares the root module in this package, its binary and its checks.

    Args:
        name: The module's name.
        deps: Its child modules.
    """
    terraform_module(
        name = name,
        srcs = native.glob(["*.tf"]),
        visibility = ["//:__pkg__"],
        deps = deps + ["@deps"],
    )
    terraform_binary(name = "terraform", root = name)
    terraform_validate_test(name = "validate", size = "small", target = name)
    terraform_fmt_test(name = "fmt", size = "small", target = name)
    terraform_providers_lock_test(name = "providers_lock", size = "small", lock = "//:.terraform.lock.hcl", target = name)
