"""The rules that run the engine: on one root module, or wherever the user stands."""

load(":engine_version.bzl", "ENGINE_VERSION_ATTR", "module_attr", "release_attr", "toolchain_of")
load(":engines.bzl", "TERRAFORM", "TOFU")
load(":infos.bzl", "BinaryInfo", "ModuleTreeInfo", "OutputInfo")
load(":keys.bzl", "key", "label_text")
load(":launcher.bzl", "declare_launcher", "launcher", "subject_of")
load(":schemas.bzl", "CUT_SCHEMAS_ATTR")
load(":settings.bzl", "ENVIRONMENT_ATTRS", "SETTINGS_ATTRS", "environment", "settings", "settings_files", "settings_runfiles")
load(":toolchains.bzl", "BOTH_HELPERS", "TARGET_HELPERS")

def _binary_rule(engine):
    def _impl(ctx):
        subject = subject_of(ctx, engine, ctx.attr.root[0])
        fields = {"environment": environment(ctx), "settings": settings(ctx), "subject": subject.fields, "writes": ctx.attr.writes}
        declared = declare_launcher(ctx, "run", {"root": fields})

        label = label_text(ctx.label)
        root = json.encode({
            "after": fields["settings"]["after"],
            "dependencies": [binary[BinaryInfo].label for binary in ctx.attr.dependencies],
            "executable": key(declared.executable),
            "inputs_from": fields["settings"]["inputs_from"],
            "label": label,
            "reads": ctx.attr.reads,
            "wave": ctx.attr.wave,
        })
        upstreams = [output[OutputInfo].binary for output in ctx.attr.inputs_from.values()] + [binary[BinaryInfo] for binary in ctx.attr.after + ctx.attr.dependencies]
        sources = ctx.runfiles([subject.manifest] + settings_files(ctx), transitive_files = ctx.attr.root[0][ModuleTreeInfo].files)
        return [
            DefaultInfo(executable = declared.executable, runfiles = declared.runfiles.merge_all([subject.runfiles, settings_runfiles(ctx)])),
            BinaryInfo(
                label = label,
                roots = depset([root], transitive = [upstream.roots for upstream in upstreams], order = "postorder"),
                sources = sources.merge_all([declared.runfiles] + [upstream.sources for upstream in upstreams]),
            ),
        ]

    return rule(
        doc = "Runs {} on a fresh copy of a root module, with the arguments given after `--`.".format(engine.title),
        implementation = _impl,
        attrs = CUT_SCHEMAS_ATTR | ENGINE_VERSION_ATTR | ENVIRONMENT_ATTRS | SETTINGS_ATTRS | {
            "reads": attr.string_list(doc = "The binaries of all the states that its reads can mean, where their addresses cannot be worked out. A stack runs them first, and fails a plan that reads another root's."),
            "root": module_attr(engine, "The module to run.", mandatory = True),
            "wave": attr.int(doc = "A stack applies it only once all roots of lower waves in that run have succeeded, and destroys it before them."),
            "writes": attr.string_list(doc = "Patterns, from the module's directory, of files that the root writes itself. A run does not ask for them to be declared."),
        },
        executable = True,
        toolchains = BOTH_HELPERS,
    )

terraform_binary = _binary_rule(TERRAFORM)
tofu_binary = _binary_rule(TOFU)

def _cli_rule(engine):
    def _impl(ctx):
        executable = toolchain_of(ctx, engine, ctx.attr._release[0]).terraform
        return [launcher(ctx, "run", {"cli": {"engine": key(executable)}}, [executable])]

    return rule(
        doc = "Runs {} in the directory from which Bazel is called.".format(engine.title),
        implementation = _impl,
        attrs = {"engine_version": attr.string(), "_engine": attr.string(default = engine.name), "_release": release_attr(engine, "target")},
        executable = True,
        toolchains = [TARGET_HELPERS],
    )

terraform_cli = _cli_rule(TERRAFORM)
tofu_cli = _cli_rule(TOFU)

# buildifier: disable=unnamed-macro
def engine_clis(engine, versions):
    """Declares `@terraform` or `@tofu`, and beside it one such target for each release.

    Args:
        engine: The engine's name.
        versions: Those of its releases.
    """
    cli = {"terraform": terraform_cli, "tofu": tofu_cli}[engine]
    cli(name = engine)
    for version in versions:
        cli(name = version, engine_version = version, tags = ["manual"])
