"""Exports `tofu_checks`."""

load("//terraform/private:usual_checks.bzl", "usual_checks")
load(":tofu_docs.bzl", "tofu_docs")
load(":tofu_docs_test.bzl", "tofu_docs_test")
load(":tofu_fmt_test.bzl", "tofu_fmt_test")
load(":tofu_lint_test.bzl", "tofu_lint_test")
load(":tofu_providers_lock.bzl", "tofu_providers_lock")
load(":tofu_providers_lock_test.bzl", "tofu_providers_lock_test")
load(":tofu_test.bzl", "tofu_test")
load(":tofu_validate_test.bzl", "tofu_validate_test")

_RULES = struct(
    docs = tofu_docs,
    docs_test = tofu_docs_test,
    fmt_test = tofu_fmt_test,
    lint_test = tofu_lint_test,
    providers_lock = tofu_providers_lock,
    providers_lock_test = tofu_providers_lock_test,
    test = tofu_test,
    validate_test = tofu_validate_test,
)

# buildifier: disable=unused-variable
def tofu_checks(name, target, hub = None, test = False, lint = False, docs = False, docs_data = [], skip = [], **kwargs):
    """Declares `validate`, `fmt` and the other usual checks of a module. `generate` writes this call.

    Args:
        name: Tells tools such as buildozer which call this is. No target gets it.
        target: The module.
        hub: The module's hub, for `providers_lock` and `providers_lock.update`.
        test: Whether to declare `test`.
        lint: Whether to declare `lint`.
        docs: Whether to declare `docs` and `docs.update`.
        docs_data: The files of other packages that the documentation includes.
        skip: The names of targets to leave out, for example so as to declare them yourself.
        **kwargs: Attributes for all of the targets, such as `tags`.
    """
    usual_checks(_RULES, target, hub, test, lint, docs, docs_data, skip, kwargs)
