"""The toolchains of the engines and of the helper binaries."""

load(":engines.bzl", "ENGINES")
load(":infos.bzl", "ReleaseInfo")
load(":keys.bzl", "key")
load(":platforms.bzl", "PLATFORMS")
load(":problems.bzl", "stop")

HELPERS = ["assemble", "check", "fetch", "generate", "run", "stack", "update"]
EXEC_HELPERS = Label("//terraform/private:helpers_exec_toolchain_type")
TARGET_HELPERS = Label("//terraform/private:helpers_target_toolchain_type")

# For a rule whose executable is a helper, and that may also have to lay out a module.
BOTH_HELPERS = [EXEC_HELPERS, TARGET_HELPERS]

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

def _default_release_rule(engine):
    def _impl(ctx):
        toolchain = ctx.toolchains[engine.exec_toolchain]

        # An engine that the user has registered counts for actions and executables alike.
        if ctx.attr.use == "target" and (not toolchain or getattr(toolchain, "has_target_twin", False)):
            toolchain = ctx.toolchains[engine.target_toolchain]
        if not toolchain:
            stop("no release of {} runs on the {} platform".format(engine.title, ctx.attr.use), "register a toolchain for it")
        return [ReleaseInfo(toolchain = toolchain, wanted = "", known = [])]

    return rule(
        implementation = _impl,
        attrs = {"use": attr.string(values = ["exec", "target"])},
        toolchains = [EXEC_HELPERS] + [config_common.toolchain_type(kind, mandatory = False) for kind in [engine.exec_toolchain, engine.target_toolchain]],
    )

_default_terraform = _default_release_rule(ENGINES["terraform"])
_default_tofu = _default_release_rule(ENGINES["tofu"])

# buildifier: disable=unnamed-macro
def default_releases():
    """Declares the settings through which targets get an engine. Each starts at the registered toolchain."""
    for name, default_release in [("terraform", _default_terraform), ("tofu", _default_tofu)]:
        for use in ["exec", "target"]:
            setting = "{}_for_{}".format(name, use)
            default_release(name = setting + ".default", use = use, tags = ["manual"])
            native.label_setting(name = setting, build_setting_default = setting + ".default", tags = ["manual"])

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
