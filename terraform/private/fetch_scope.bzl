"""Keeps downloads away from the targets that must work while a lock is missing, stale or wrong."""

SettingInfo = provider(
    doc = "The value of one of our settings in this configuration.",
    fields = {"value": "A string."},
)

# What hubs fetch: `all`, `modules` or `nothing`.
FETCH_SCOPE = "//terraform/private:fetch_scope"

string_setting = rule(
    implementation = lambda ctx: [SettingInfo(value = ctx.build_setting_value)],
    build_setting = config.string(),
)

fetch_only_modules = transition(
    implementation = lambda _settings, _attr: {FETCH_SCOPE: "modules"},
    inputs = [],
    outputs = [FETCH_SCOPE],
)

PACKAGE = "//terraform/private:provider_package"

# A plain `select` would do for builds, but `bazel query` follows every branch of one, and would
# download each package for all platforms. It cannot see an edge that a transition makes.
def _choose_package_impl(settings, attr):
    return {PACKAGE: attr.package} if attr.package and settings[FETCH_SCOPE] == "all" else {}

_choose_package = transition(implementation = _choose_package_impl, inputs = [FETCH_SCOPE], outputs = [PACKAGE])

# With these, a rule finds the files of `package` in `ctx.files._package`, if the scope allows.
CHOSEN_PACKAGE_ATTRS = {
    "package": attr.string(doc = "The canonical label of the package for the target platform."),
    "_package": attr.label(default = PACKAGE, cfg = _choose_package),
}
