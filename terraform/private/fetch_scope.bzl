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
