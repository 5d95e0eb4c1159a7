"""Keeps downloads away from the targets that must work while a lock is missing, stale or wrong."""

SettingInfo = provider(
    doc = "The value of one of our settings in this configuration.",
    fields = {"value": "A string or a bool."},
)

# What hubs fetch: `all`, `modules` or `nothing`.
FETCH_SCOPE = "//terraform/private:fetch_scope"

# The version of the engine that the requesting target names. Empty leaves the choice to the module.
ENGINE_VERSION = "//terraform/private:engine_version"

def _setting_impl(ctx):
    return [SettingInfo(value = ctx.build_setting_value)]

string_setting = rule(implementation = _setting_impl, build_setting = config.string())
string_flag = rule(implementation = _setting_impl, build_setting = config.string(flag = True))
bool_flag = rule(implementation = _setting_impl, build_setting = config.bool(flag = True))

fetch_only_modules = transition(
    implementation = lambda _settings, _attr: {FETCH_SCOPE: "modules"},
    inputs = [],
    outputs = [FETCH_SCOPE],
)

fetch_everything = transition(
    implementation = lambda _settings, _attr: {ENGINE_VERSION: "", FETCH_SCOPE: "all"},
    inputs = [],
    outputs = [ENGINE_VERSION, FETCH_SCOPE],
)

PACKAGE = "//terraform/private:provider_package"

# A plain `select` would do for builds, but `bazel query` follows every branch of one, and would
# download each package for all platforms. It cannot see an edge that a transition makes.
def _choose_package_impl(settings, attr):
    if not attr.package or settings[FETCH_SCOPE] != "all":
        return {}

    # A package is the same for every release of the engine, and so must its configuration be.
    return {ENGINE_VERSION: "", PACKAGE: attr.package}

_choose_package = transition(implementation = _choose_package_impl, inputs = [FETCH_SCOPE], outputs = [ENGINE_VERSION, PACKAGE])

# With these, a rule finds the files of `package` in `ctx.files._package`, if the scope allows.
CHOSEN_PACKAGE_ATTRS = {
    "package": attr.string(doc = "The canonical label of the package for the target platform."),
    "_package": attr.label(default = PACKAGE, cfg = _choose_package),
}
