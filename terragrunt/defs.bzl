"""Terragrunt units as targets."""

load("//terraform:defs.bzl", "terraform_binary", "terraform_providers_lock", "terraform_providers_lock_test", "terraform_validate_test")
load("//terraform/private:keys.bzl", "label_text")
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

def _directories(binaries, generated):
    labels = [native.package_relative_label(binary) for binary in binaries]
    return sorted({generated.get(label_text(label), label.package): None for label in labels})

def _generated_directories(paths):
    labels = {native.package_relative_label(binary): path for binary, path in paths.items()}
    return {label_text(label): (label.package + "/" + path).lstrip("/") for label, path in labels.items()}

def terragrunt_binary(
        name,
        source = "",
        data = [],
        deps = [],
        dependencies = [],
        after = [],
        providers = {},
        path = "",
        generated_from = {},
        stack_data = [],
        dependency_paths = {},
        engine = "terraform",
        engine_version = "",
        exclude = [],
        hermetic = False,
        **kwargs):
    """Runs the Terragrunt unit of this package, or one that its stack file generates, with the arguments given after `--`. `generate` writes this call.

    It also declares `<name>.unit`, which other rules take in place of a module.

    Args:
        name: The target's name.
        source: The unit's `terraform.source`, as a plain string. A directory counts from the unit.
        data: The files that the unit's configuration includes or reads.
        deps: The hub, and the module that a local `source` names.
        dependencies: The binary of each `dependency` block.
        after: The binary of each path in the `dependencies` block.
        providers: From the source of each provider that a `generate` block requires to its constraint.
        path: Where the package's stack file generates the unit, as a plain string. Empty means the package's own unit.
        generated_from: From each directory that has to be generated for it to the `source` of its block, as plain strings. Both count from the package.
        stack_data: The stack files that generate it, and what they read. These affect the unit only if what is generated for it changes.
        dependency_paths: The `path` of each binary in `dependencies` or `after` that has one.
        engine: `terraform` or `tofu`.
        engine_version: The release of the engine. Empty means the default.
        exclude: As for a module.
        hermetic: As for a module.
        **kwargs: The other attributes of `terraform_binary`, such as `inputs`, `env`, `env_from`, `plan_checks` and `wave`.
    """
    terragrunt = terragrunt_of(engine)
    rules = _RULES[engine]
    own, srcs = [], []
    if not path:
        own = native.glob(["terragrunt.hcl", "terragrunt.hcl.json"], allow_empty = True)
        srcs = native.glob(rules.sources, allow_empty = True, exclude = [".*"])
    generated = _generated_directories(dependency_paths)
    rules.unit(
        name = name + ".unit",
        srcs = srcs,
        data = {file: None for file in own + data}.keys(),
        deps = deps,
        engine_version = engine_version,
        exclude = exclude,
        hermetic = hermetic,
        terragrunt = terragrunt,
        source = source,
        after_dirs = _directories(after, generated),
        dependency_dirs = _directories(dependencies, generated),
        directories = generated,
        generated_from = generated_from,
        path = path,
        stack_data = stack_data,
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

# buildifier: disable=unused-variable
def terragrunt_template(name):
    """Says that this package is only there to be copied by stack files. `generate` writes this call, and never takes such a package for a unit or a stack.

    Args:
        name: Tells tools such as buildozer which call this is. No target gets it.
    """
