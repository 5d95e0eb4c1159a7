"""The offline checks, as test rules."""

load(":fetch_scope.bzl", "fetch_nothing", "fetch_only_modules")
load(":infos.bzl", "ModuleInfo", "ProviderGroupInfo")
load(":keys.bzl", "key", "label_text")
load(":launcher.bzl", "launcher", "staging_test")
load(":problems.bzl", "refuse")
load(":settings.bzl", "TEST_ENVIRONMENT_ATTRS", "environment", "inherited_environment")
load(":toolchains.bzl", "TARGET_HELPERS", "runnable_engine", "runnable_toolchains")

def _staging_test_rule(engine, kind, attribute, doc):
    def _impl(ctx):
        fields = {"environment": environment(ctx)}
        return [staging_test(ctx, engine, getattr(ctx.attr, attribute), kind, fields), inherited_environment(ctx)]

    return rule(
        doc = doc,
        implementation = _impl,
        attrs = TEST_ENVIRONMENT_ATTRS | {
            attribute: attr.label(doc = "The module to check.", providers = [ModuleInfo], mandatory = True),
        },
        test = True,
        toolchains = runnable_toolchains(engine),
    )

def validate_test_rule(engine):
    return _staging_test_rule(engine, "validate", "target", "Runs `validate` on a module, with no network and no backend.")

def native_test_rule(engine):
    return _staging_test_rule(engine, "test", "root", "Runs the test files in a module's `data`, and reports each `run` block as a JUnit case.")

def format_request(engine, executable, module):
    """The request that checks the format of a module's own sources."""
    return {"format": {
        "engine": key(executable),
        "engine_name": engine.name,
        "files": [key(file) for file in module.srcs],
        "module": module.root.label,
    }}

def fmt_test_rule(engine):
    def _impl(ctx):
        module = ctx.attr.target[0][ModuleInfo]
        executable = runnable_engine(ctx, engine)
        return [launcher(ctx, "check", format_request(engine, executable, module), [executable] + module.srcs)]

    return rule(
        doc = "Fails with a diff if a module's own sources are not formatted.",
        implementation = _impl,
        attrs = {
            "target": attr.label(doc = "The module to check.", providers = [ModuleInfo], cfg = fetch_nothing, mandatory = True),
        },
        test = True,
        toolchains = runnable_toolchains(engine),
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
