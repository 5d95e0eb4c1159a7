"""The checks that `generate` gives every module, in one call."""

# buildifier: disable=unnamed-macro
def usual_checks(rules, target, hub, test, lint, docs, docs_data, skip, common):
    """Declares them. `terraform_checks` describes the other arguments.

    Args:
        rules: A struct of one engine's rules.
        target: The module.
        hub: Its hub.
        test: Whether to declare `test`.
        lint: Whether to declare `lint`.
        docs: Whether to declare `docs` and `docs.update`.
        docs_data: Their `data`.
        skip: The names to leave out.
        common: The attributes that all get.
    """
    wanted = {
        "fmt": (rules.fmt_test, {"include_data": True, "target": target}),
        "validate": (rules.validate_test, {"target": target}),
    }
    if hub:
        wanted["providers_lock"] = (rules.providers_lock_test, {"lock": hub, "target": target})
        wanted["providers_lock.update"] = (rules.providers_lock, {"target": target})
    if test:
        wanted["test"] = (rules.test, {"root": target})
    if lint:
        wanted["lint"] = (rules.lint_test, {"target": target})
    if docs:
        wanted["docs"] = (rules.docs_test, {"data": docs_data, "target": target})
        wanted["docs.update"] = (rules.docs, {"data": docs_data, "target": target})
    for name, (declare, attributes) in wanted.items():
        if name not in skip:
            declare(name = name, **(attributes | common))
