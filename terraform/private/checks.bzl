"""The offline checks, as test rules."""

load(":engine_version.bzl", "ENGINE_VERSION_ATTR", "module_attr", "toolchain_of")
load(":fetch_scope.bzl", "fetch_only_modules")
load(":infos.bzl", "ModuleInfo", "ProviderGroupInfo", "TerraformModuleInfo")
load(":keys.bzl", "key", "label_text")
load(":launcher.bzl", "launcher", "staging_test")
load(":problems.bzl", "refuse")
load(":schemas.bzl", "CUT_SCHEMAS_ATTR")
load(":settings.bzl", "TEST_ENVIRONMENT_ATTRS", "environment", "inherited_environment")
load(":toolchains.bzl", "BOTH_HELPERS", "TARGET_HELPERS")

def _staging_test_rule(engine, kind, attribute, doc, attrs, own_fields):
    """`own_fields` gives the parts of the request that only this kind of test has."""

    def _impl(ctx):
        module = getattr(ctx.attr, attribute)[0]
        test = staging_test(ctx, engine, module, kind, own_fields(ctx) | {"environment": environment(ctx)})
        return [test, inherited_environment(ctx)]

    return rule(
        doc = doc,
        implementation = _impl,
        attrs = ENGINE_VERSION_ATTR | TEST_ENVIRONMENT_ATTRS | attrs | {attribute: module_attr(engine, "The module to check.", mandatory = True)},
        test = True,
        toolchains = BOTH_HELPERS,
    )

def validate_test_rule(engine):
    doc = "Runs `validate` on a module, with no network and no backend."
    return _staging_test_rule(engine, "validate", "target", doc, CUT_SCHEMAS_ATTR, lambda _ctx: {})

def native_test_rule(engine):
    doc = "Runs the test files in a module's `data`, and reports each `run` block as a JUnit case."
    attrs = {"test_directory": attr.string(doc = "One of the module's `test_directories`, to run in place of its usual test files.")}
    return _staging_test_rule(engine, "test", "root", doc, attrs, lambda ctx: {"test_directory": ctx.attr.test_directory})

def format_request(engine, executable, module, files):
    """The request that checks the format of some files of a module."""
    return {"format": {
        "engine": key(executable),
        "engine_name": engine.name,
        "files": [key(file) for file in files],
        "module": module[ModuleInfo].root.label,
    }}

# Each release of an engine passes over those that it does not format.
_MAY_BE_FORMATTED = (".hcl", ".tf", ".tfvars", ".tofu")

def fmt_test_rule(engine):
    def _impl(ctx):
        module = ctx.attr.target[0]
        files = module[TerraformModuleInfo].srcs
        if ctx.attr.include_data:
            package = module[ModuleInfo].package
            own = [file for file in module[TerraformModuleInfo].data if file.is_source and file.owner.package == package]
            files = depset(files + [file for file in own if file.basename.endswith(_MAY_BE_FORMATTED)]).to_list()
        executable = toolchain_of(ctx, engine, module).terraform
        return [launcher(ctx, "check", format_request(engine, executable, module, files), [executable] + files)]

    return rule(
        doc = "Fails with a diff if a module's own sources are not formatted.",
        implementation = _impl,
        attrs = ENGINE_VERSION_ATTR | {
            "include_data": attr.bool(doc = "Whether to check the variable and test files of the module's package too, as `fmt -check -recursive` does."),
            "target": module_attr(engine, "The module to check.", scope = "nothing", mandatory = True),
        },
        test = True,
        toolchains = [TARGET_HELPERS],
    )

def _providers_lock_test_impl(ctx):
    manifest = ctx.attr.target[0][ModuleInfo].manifest
    target = ctx.attr.lock[0]
    if ProviderGroupInfo in target:
        hub = target[ProviderGroupInfo]
        lock, lock_name, updater = hub.lock, hub.lock_name, hub.updater
    elif len(ctx.files.lock) == 1:
        lock, lock_name, updater = ctx.files.lock[0], key(ctx.files.lock[0]), None
    else:
        return refuse(ctx, "lock is neither one file nor a hub with a lock", "name the .terraform.lock.hcl")
    request = {"lock": {
        "lock": key(lock) if lock else None,
        "lock_name": lock_name,
        "manifest": key(manifest),
        "updater": label_text(ctx.label.relative(ctx.attr.updater)) if ctx.attr.updater else updater,
    }}
    return [launcher(ctx, "check", request, [manifest] + ([lock] if lock else []))]

def providers_lock_test_rule():
    return rule(
        doc = "Fails if a lock lacks a provider that a module tree requires, or has it at a version that does not fit.",
        implementation = _providers_lock_test_impl,
        attrs = {
            "lock": attr.label(doc = "The lock to check, or a hub that brings it.", allow_files = True, cfg = fetch_only_modules, mandatory = True),
            "target": attr.label(doc = "The root module.", providers = [ModuleInfo], cfg = fetch_only_modules, mandatory = True),
            "updater": attr.string(doc = "The updater to name on failure. Empty means `providers_lock.update` beside the lock."),
        },
        test = True,
        toolchains = [TARGET_HELPERS],
    )
