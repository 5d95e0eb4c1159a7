"""Exports `terraform_checks`."""

load("//terraform/private:usual_checks.bzl", "usual_checks")
load(":terraform_docs.bzl", "terraform_docs")
load(":terraform_docs_test.bzl", "terraform_docs_test")
load(":terraform_fmt_test.bzl", "terraform_fmt_test")
load(":terraform_lint_test.bzl", "terraform_lint_test")
load(":terraform_providers_lock.bzl", "terraform_providers_lock")
load(":terraform_providers_lock_test.bzl", "terraform_providers_lock_test")
load(":terraform_test.bzl", "terraform_test")
load(":terraform_validate_test.bzl", "terraform_validate_test")

_RULES = struct(
    docs = terraform_docs,
    docs_test = terraform_docs_test,
    fmt_test = terraform_fmt_test,
    lint_test = terraform_lint_test,
    providers_lock = terraform_providers_lock,
    providers_lock_test = terraform_providers_lock_test,
    test = terraform_test,
    validate_test = terraform_validate_test,
)

# buildifier: disable=unused-variable
def terraform_checks(name, target, hub = None, test = False, lint = False, docs = False, docs_data = [], skip = [], **kwargs):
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
