"""The rules for Terragrunt units, and those that run Terragrunt itself."""

load(":engines.bzl", "ENGINES")
load(":fetch_scope.bzl", "fetch_only_modules")
load(":infos.bzl", "ModuleInfo", "TerraformModuleInfo")
load(":keys.bzl", "key")
load(":launcher.bzl", "launcher")
load(":module.bzl", "unit_rule")
load(":problems.bzl", "stop")
load(":toolchains.bzl", "TARGET_HELPERS")

# The helpers find units by these names in `bazel query`.
terraform_unit = unit_rule(ENGINES["terraform"])
tofu_unit = unit_rule(ENGINES["tofu"])

def terragrunt_of(engine):
    """The label of the Terragrunt that an engine's extension fetches."""
    if engine not in ENGINES:
        stop("engine is {}".format(repr(engine)), "write \"terraform\" or \"tofu\"")
    return Label(ENGINES[engine].releases + "terragrunt")

def _cli_impl(ctx):
    return [launcher(ctx, "run", {"cli": {"engine": key(ctx.files.terragrunt[0])}}, ctx.files.terragrunt)]

terragrunt_cli = rule(
    doc = "Runs Terragrunt in the directory from which Bazel is called.",
    implementation = _cli_impl,
    attrs = {"terragrunt": attr.label()},
    executable = True,
    toolchains = [TARGET_HELPERS],
)

def _fmt_test_impl(ctx):
    unit = ctx.attr.unit[0]
    files = [file for file in unit[TerraformModuleInfo].data if file.is_source and file.extension == "hcl"]
    request = {"format_unit": {
        "cli": "@rules_terraform//{}:terragrunt".format(unit[ModuleInfo].engine),
        "files": [key(file) for file in files],
        "terragrunt": key(ctx.files.terragrunt[0]),
    }}
    return [launcher(ctx, "check", request, files + ctx.files.terragrunt)]

terragrunt_fmt_test = rule(
    doc = "Fails with a diff if `hcl fmt` would change a unit's file, or one that it includes.",
    implementation = _fmt_test_impl,
    attrs = {
        "terragrunt": attr.label(),
        "unit": attr.label(providers = [ModuleInfo], cfg = fetch_only_modules),
    },
    test = True,
    toolchains = [TARGET_HELPERS],
)
