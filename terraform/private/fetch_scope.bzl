"""Keeps downloads away from the targets that must work while a lock is missing, stale or wrong."""

FetchScopeInfo = provider(
    doc = "What hubs fetch in this configuration.",
    fields = {"value": "`all`, `modules` or `nothing`."},
)

FETCH_SCOPE = "//terraform/private:fetch_scope"

def _fetch_scope_impl(ctx):
    return [FetchScopeInfo(value = ctx.build_setting_value)]

fetch_scope = rule(implementation = _fetch_scope_impl, build_setting = config.string())

def _limit_to(scope):
    return transition(
        implementation = lambda _settings, _attr: {FETCH_SCOPE: scope},
        inputs = [],
        outputs = [FETCH_SCOPE],
    )

fetch_only_modules = _limit_to("modules")
fetch_nothing = _limit_to("nothing")

_PACKAGE = "//terraform/private:provider_package"

# A plain `select` would do for builds, but `bazel query` follows every branch of one, and would
# download each package for all platforms. It cannot see an edge that a transition makes.
def _choose_package_impl(settings, attr):
    return {_PACKAGE: attr.package} if attr.package and settings[FETCH_SCOPE] == "all" else {}

_choose_package = transition(implementation = _choose_package_impl, inputs = [FETCH_SCOPE], outputs = [_PACKAGE])

# With these, a rule finds the files of `package` in `ctx.files._package`, if the scope allows.
CHOSEN_PACKAGE_ATTRS = {
    "package": attr.string(doc = "The canonical label of the package for the target platform."),
    "_package": attr.label(default = _PACKAGE, cfg = _choose_package),
}
