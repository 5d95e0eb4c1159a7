"""A real plan as a test."""

load(":engine_version.bzl", "ENGINE_VERSION_ATTR", "module_attr")
load(":engines.bzl", "TERRAFORM", "TOFU")
load(":launcher.bzl", "staging_test")
load(":schemas.bzl", "CUT_SCHEMAS_ATTR")
load(":settings.bzl", "SETTINGS_ATTRS", "TEST_ENVIRONMENT_ATTRS", "environment", "inherited_environment", "settings", "settings_runfiles")
load(":toolchains.bzl", "BOTH_HELPERS")

# A cached plan would be stale, and would put secrets into a shared cache.
_TAGS = ["external", "no-cache", "no-remote", "requires-network"]

def with_plan_tags(tags):
    tags = list(tags or [])
    return tags + [tag for tag in _TAGS if tag not in tags]

def _plan_test_rule(engine):
    def _impl(ctx):
        options = {
            "expect_no_changes": ctx.attr.expect_no_changes,
            "lock": ctx.attr.lock,
            "plan_args": ctx.attr.plan_args,
            "settings": settings(ctx),
        }
        fields = {"environment": environment(ctx), "options": options}
        return [staging_test(ctx, engine, ctx.attr.root[0], "plan", fields, [settings_runfiles(ctx)]), inherited_environment(ctx)]

    return rule(
        doc = "Plans a root module, and keeps `plan.tfplan`, `plan.json`, `plan.txt` and `plan.md` as test outputs.",
        implementation = _impl,
        attrs = CUT_SCHEMAS_ATTR | ENGINE_VERSION_ATTR | SETTINGS_ATTRS | TEST_ENVIRONMENT_ATTRS | {
            "expect_no_changes": attr.bool(doc = "Whether a plan with changes fails the test."),
            "lock": attr.bool(doc = "Whether to take the state lock."),
            "plan_args": attr.string_list(doc = "More flags for `plan`, after the rule's own."),
            "root": module_attr(engine, "The module to plan.", mandatory = True),
        },
        test = True,
        toolchains = BOTH_HELPERS,
    )

terraform_plan_test = _plan_test_rule(TERRAFORM)
tofu_plan_test = _plan_test_rule(TOFU)
