"""The toolchains of the engines and of the helper binaries."""

load(":engines.bzl", "ENGINES")
load(":keys.bzl", "key")
load(":platforms.bzl", "PLATFORMS")

HELPERS = ["assemble", "check", "fetch", "generate", "run", "stack", "update"]
EXEC_HELPERS = Label("//terraform/private:helpers_exec_toolchain_type")
TARGET_HELPERS = Label("//terraform/private:helpers_target_toolchain_type")

def _terraform_toolchain_impl(ctx):
    engine = ctx.file.terraform
    variables = platform_common.TemplateVariableInfo({
        "TERRAFORM": engine.path,
        "TERRAFORM_RLOCATIONPATH": key(engine),
    })
    return [variables, platform_common.ToolchainInfo(
        terraform = engine,
        all_files = depset([engine]),
        make_variable_info = variables,
        version = ctx.attr.version,
        has_target_twin = ctx.attr.has_target_twin,
    )]

terraform_toolchain = rule(
    doc = "One executable of either engine.",
    implementation = _terraform_toolchain_impl,
    attrs = {
        "has_target_twin": attr.bool(doc = "Whether this release is also registered for target platforms."),
        "terraform": attr.label(doc = "The executable.", allow_single_file = True, cfg = "exec", mandatory = True),
        "version": attr.string(doc = "Its version.", mandatory = True),
    },
)

def engine_toolchains(name):
    """Declares the toolchains of the engine `name` on every platform.

    Args:
        name: `terraform` or `tofu`.
    """
    engine = ENGINES[name]
    for platform, constraints in PLATFORMS.items():
        release = Label("@{}.{}//:toolchain".format(name, platform))
        native.toolchain(
            name = "{}_{}_exec".format(name, platform),
            exec_compatible_with = constraints,
            toolchain = release,
            toolchain_type = engine.exec_toolchain,
        )
        native.toolchain(
            name = "{}_{}_target".format(name, platform),
            target_compatible_with = constraints,
            toolchain = release,
            toolchain_type = engine.target_toolchain,
        )

def runnable_toolchains(engine):
    """The toolchain types of a rule whose executable starts the engine."""
    return [
        EXEC_HELPERS,
        TARGET_HELPERS,
        engine.target_toolchain,
        config_common.toolchain_type(engine.exec_toolchain, mandatory = False),
    ]

def runnable_toolchain(ctx, engine):
    """The engine for an executable. One that the user registered counts for actions and runs alike.

    Args:
        ctx: The context of a rule that has `runnable_toolchains`.
        engine: The rule's engine.

    Returns:
        The engine's ToolchainInfo.
    """
    for_actions = ctx.toolchains[engine.exec_toolchain]
    if for_actions and not getattr(for_actions, "has_target_twin", False):
        return for_actions
    return ctx.toolchains[engine.target_toolchain]

def runnable_engine(ctx, engine):
    return runnable_toolchain(ctx, engine).terraform

def _current_toolchain_rule(engine):
    def _impl(ctx):
        toolchain = ctx.toolchains[engine.exec_toolchain]
        runfiles = ctx.runfiles(transitive_files = toolchain.all_files)
        return [toolchain, toolchain.make_variable_info, DefaultInfo(files = toolchain.all_files, runfiles = runfiles)]

    return rule(implementation = _impl, toolchains = [engine.exec_toolchain])

current_terraform_toolchain = _current_toolchain_rule(ENGINES["terraform"])
current_tofu_toolchain = _current_toolchain_rule(ENGINES["tofu"])

def _helpers_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(**{name: getattr(ctx.file, name) for name in HELPERS})]

def _helpers_toolchain_rule(cfg):
    return rule(
        implementation = _helpers_toolchain_impl,
        attrs = {name: attr.label(allow_single_file = True, cfg = cfg, mandatory = True) for name in HELPERS},
    )

helpers_toolchain = _helpers_toolchain_rule("target")
exec_helpers_toolchain = _helpers_toolchain_rule("exec")

def helpers_toolchains(name, constraints, helpers):
    """Offers one platform's helpers to actions and to executables."""
    native.toolchain(name = name + "_exec", exec_compatible_with = constraints, toolchain = helpers, toolchain_type = EXEC_HELPERS)
    native.toolchain(name = name + "_target", target_compatible_with = constraints, toolchain = helpers, toolchain_type = TARGET_HELPERS)

def _generate_helper_impl(ctx):
    helper = ctx.toolchains[TARGET_HELPERS].generate
    return [DefaultInfo(files = depset([helper]), runfiles = ctx.runfiles([helper]))]

generate_helper = rule(doc = "tf-generate as a file, for Gazelle.", implementation = _generate_helper_impl, toolchains = [TARGET_HELPERS])
