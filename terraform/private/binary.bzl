"""The rules that run the engine: on one root module, or wherever the user stands."""

load(":engines.bzl", "TERRAFORM", "TOFU")
load(":infos.bzl", "ModuleInfo")
load(":keys.bzl", "key")
load(":launcher.bzl", "launcher", "staging_launcher")
load(":settings.bzl", "ENVIRONMENT_ATTRS", "SETTINGS_ATTRS", "environment", "settings", "settings_files")
load(":toolchains.bzl", "runnable_engine", "runnable_toolchains")

def _binary_rule(engine):
    def _impl(ctx):
        fields = {"environment": environment(ctx), "settings": settings(ctx)}
        return [staging_launcher(ctx, engine, ctx.attr.root, "run", "root", fields, settings_files(ctx))]

    return rule(
        doc = "Runs {} on a fresh copy of a root module, with the arguments given after `--`.".format(engine.title),
        implementation = _impl,
        attrs = ENVIRONMENT_ATTRS | SETTINGS_ATTRS | {
            "root": attr.label(doc = "The module to run.", providers = [ModuleInfo], mandatory = True),
        },
        executable = True,
        toolchains = runnable_toolchains(engine),
    )

terraform_binary = _binary_rule(TERRAFORM)
tofu_binary = _binary_rule(TOFU)

def _cli_rule(engine):
    def _impl(ctx):
        executable = runnable_engine(ctx, engine)
        return [launcher(ctx, "run", {"cli": {"engine": key(executable)}}, [executable])]

    return rule(
        doc = "Runs {} in the directory from which Bazel is called.".format(engine.title),
        implementation = _impl,
        executable = True,
        toolchains = runnable_toolchains(engine),
    )

terraform_cli = _cli_rule(TERRAFORM)
tofu_cli = _cli_rule(TOFU)
