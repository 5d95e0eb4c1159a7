"""Terragrunt units as targets."""

load("//terraform:defs.bzl", "terraform_binary", "terraform_providers_lock", "terraform_providers_lock_test", "terraform_validate_test")
load("//terraform/private:terragrunt.bzl", "terraform_unit", "terragrunt_fmt_test", "terragrunt_of", "tofu_unit")
load("//tofu:defs.bzl", "tofu_binary", "tofu_providers_lock", "tofu_providers_lock_test", "tofu_validate_test")

_RULES = {
    "terraform": struct(
        binary = terraform_binary,
        lock = terraform_providers_lock,
        lock_test = terraform_providers_lock_test,
        sources = ["*.tf", "*.tf.json"],
        unit = terraform_unit,
        validate_test = terraform_validate_test,
    ),
    "tofu": struct(
        binary = tofu_binary,
        lock = tofu_providers_lock,
        lock_test = tofu_providers_lock_test,
        sources = ["*.tf", "*.tf.json", "*.tofu", "*.tofu.json"],
        unit = tofu_unit,
        validate_test = tofu_validate_test,
    ),
}

def _directories(binaries):
    return sorted({native.package_relative_label(binary).package: None for binary in binaries})

def terragrunt_binary(name, source = "", data = [], deps = [], dependencies = [], after = [], providers = {}, engine = "terraform", engine_version = "", exclude = [], hermetic = False, **kwargs):
    """Runs the Terragrunt unit of this package, with the arguments given after `--`. `generate` writes this call.

    It also declares `<name>.unit`, which other rules take in place of a module.

    Args:
        name: The target's name.
        source: The unit's `terraform.source`, as a plain string. A directory counts from the unit.
        data: The files that the unit's configuration includes or reads.
        deps: The hub, and the module that a local `source` names.
        dependencies: The binary of each `dependency` block.
        after: The binary of each path in the `dependencies` block.
        providers: From the source of each provider that a `generate` block requires to its constraint.
        engine: `terraform` or `tofu`.
        engine_version: The release of the engine. Empty means the default.
        exclude: As for a module.
        hermetic: As for a module.
        **kwargs: The other attributes of `terraform_binary`, such as `inputs`, `env`, `env_from`, `plan_checks` and `wave`.
    """
    terragrunt = terragrunt_of(engine)
    rules = _RULES[engine]
    own = native.glob(["terragrunt.hcl", "terragrunt.hcl.json"], allow_empty = True)
    rules.unit(
        name = name + ".unit",
        srcs = native.glob(rules.sources, allow_empty = True, exclude = [".*"]),
        data = {file: None for file in own + data}.keys(),
        deps = deps,
        engine_version = engine_version,
        exclude = exclude,
        hermetic = hermetic,
        terragrunt = terragrunt,
        source = source,
        after_dirs = _directories(after),
        dependency_dirs = _directories(dependencies),
        providers = providers,
        **{common: kwargs[common] for common in ["tags", "testonly", "visibility"] if common in kwargs}
    )
    rules.binary(name = name, root = name + ".unit", after = after, dependencies = dependencies, **kwargs)

# buildifier: disable=unused-variable
def terragrunt_checks(name, binary, hub = None, engine = "terraform", prefix = "", skip = [], **kwargs):
    """Declares `validate`, `fmt`, `providers_lock` and `providers_lock.update` for a unit. `generate` writes this call.

    Args:
        name: Tells tools such as buildozer which call this is. No target gets it.
        binary: The unit's `terragrunt_binary`.
        hub: Its hub. Without one, there are no targets for the lock.
        engine: Its engine.
        prefix: Goes before each name, where the directory is a module too.
        skip: The names of targets to leave out, without the prefix.
        **kwargs: Attributes for all of the targets, such as `tags`.
    """
    terragrunt = terragrunt_of(engine)
    rules, unit = _RULES[engine], binary + ".unit"
    wanted = {
        "fmt": (terragrunt_fmt_test, {"terragrunt": terragrunt, "unit": unit}),
        "validate": (rules.validate_test, {"target": unit}),
    }
    if hub:
        wanted["providers_lock"] = (rules.lock_test, {"lock": hub, "target": unit})
        wanted["providers_lock.update"] = (rules.lock, {"target": unit})
    for check, (declare, attributes) in wanted.items():
        if check not in skip:
            declare(name = prefix + check, **(attributes | kwargs))
