"""Validation and the format check as build actions, for modules that declare no test."""

load(":assemble.bzl", "json_lines", "manifest_of", "staged_files")
load(":checks.bzl", "format_request")
load(":engine_version.bzl", "release_attr", "toolchain_of")
load(":infos.bzl", "ModuleInfo", "TerraformModuleInfo")
load(":keys.bzl", "key", "label_text")
load(":schemas.bzl", "CUT_SCHEMAS_ATTR", "schemas_of")
load(":tags.bzl", "format_tags", "has_any", "validate_tags")
load(":toolchains.bzl", "EXEC_HELPERS")

def _key_and_path(file):
    return json.encode([key(file), file.path])

def _check_aspect(engine, check, doc, skipped_tags, prepare, **action):
    """`prepare` gives the request and a depset of the files that it names."""
    name = "{}_{}".format(engine.name, check)

    def _impl(target, ctx):
        if ModuleInfo not in target or has_any(ctx.rule.attr.tags, skipped_tags):
            return []
        toolchain = toolchain_of(ctx, engine, ctx.attr._release[0])
        request, files = prepare(ctx, engine, toolchain, target)
        inputs = depset([toolchain.terraform], transitive = [files])
        marker = ctx.actions.declare_file("{}.{}.ok".format(target.label.name, name))
        ctx.actions.run(
            executable = ctx.toolchains[EXEC_HELPERS].check,
            arguments = [ctx.actions.args().add(marker), json_lines(ctx).add(json.encode(request)).add_all(inputs, map_each = _key_and_path)],
            inputs = inputs,
            outputs = [marker],
            execution_requirements = {"supports-path-mapping": "1"},
            mnemonic = engine.name.capitalize() + check.capitalize(),
            toolchain = EXEC_HELPERS,
            **action
        )
        return [OutputGroupInfo(**{name + "_checks": depset([marker])})]

    return aspect(
        doc = doc,
        implementation = _impl,
        attrs = CUT_SCHEMAS_ATTR | {"_release": release_attr(engine, "exec")},
        required_providers = [ModuleInfo],
        toolchains = [EXEC_HELPERS],
    )

def _prepare_format(_ctx, engine, toolchain, target):
    srcs = target[TerraformModuleInfo].srcs
    return format_request(engine, toolchain.terraform, target, srcs), depset(srcs)

def _prepare_validate(ctx, engine, toolchain, target):
    manifest = manifest_of(ctx, engine, target, "{}.{}_validate".format(target.label.name, engine.name))
    schemas, files = schemas_of(ctx, target)
    subject = {
        "engine": key(toolchain.terraform),
        "engine_version": getattr(toolchain, "version", ""),
        "label": label_text(target.label),
        "manifest": key(manifest),
        "schemas": schemas,
    }
    return {"validate": {"environment": {}, "subject": subject}}, depset([manifest] + files, transitive = [staged_files(target)])

def fmt_aspect(engine):
    return _check_aspect(
        engine,
        "fmt",
        doc = "Checks the format of each module's own sources, in the output group `{}_fmt_checks`.".format(engine.name),
        skipped_tags = format_tags(engine),
        prepare = _prepare_format,
        progress_message = "Checking the format of %{label}",
    )

def validate_aspect(engine):
    return _check_aspect(
        engine,
        "validate",
        doc = "Validates each module, in the output group `{}_validate_checks`.".format(engine.name),
        skipped_tags = validate_tags(engine),
        prepare = _prepare_validate,
        progress_message = "Validating %{label}",
        # Lets `--action_env=TF_WORKSPACE` through.
        use_default_shell_env = True,
    )
