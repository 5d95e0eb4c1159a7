"""Gives each target the release of the engine that it or its module asks for, and fetches no other.

A target cannot depend on something that only the analysis of its module reveals. So an aspect on the
module has that dependency, and a transition points it at the release. A module that is only another's
child never gets the aspect, so its version is not downloaded.
"""

load(":engines.bzl", "ENGINES")
load(":fetch_scope.bzl", "ENGINE_VERSION", "FETCH_SCOPE")
load(":infos.bzl", "ModuleInfo", "ReleaseInfo")
load(":problems.bzl", "refuse")

ENGINE_VERSION_ATTR = {
    "engine_version": attr.string(doc = "The release of the engine to use. It beats the module's."),
}

def _pass_version_on(scope):
    def _impl(settings, attr):
        return {ENGINE_VERSION: attr.engine_version, FETCH_SCOPE: scope or settings[FETCH_SCOPE]}

    return transition(implementation = _impl, inputs = [FETCH_SCOPE], outputs = [ENGINE_VERSION, FETCH_SCOPE])

_TO_MODULE = {scope: _pass_version_on(scope) for scope in [None, "modules", "nothing"]}

def release_attr(engine, use):
    """The private attribute that brings the release, for a rule or an aspect that sees `engine_version`.

    Args:
        engine: The engine to run.
        use: `target` for an executable or a test, and `exec` for an action.

    Returns:
        The attribute, which must be called `_release`.
    """
    setting = "//terraform/private:{}_for_{}".format(engine.name, use)

    def _impl(settings, attr):
        version = settings[ENGINE_VERSION]

        # A module's version means nothing to the other engine.
        if not version and getattr(attr, "_engine", None) == engine.name:
            version = attr.engine_version
        if not version:
            return {}
        return {ENGINE_VERSION: version, FETCH_SCOPE: "all", setting: str(Label(engine.releases + "for_" + use))}

    choose = transition(implementation = _impl, inputs = [ENGINE_VERSION], outputs = [ENGINE_VERSION, FETCH_SCOPE, setting])
    return attr.label(default = setting, cfg = choose)

def _release_aspect(engine):
    return aspect(
        implementation = lambda _target, ctx: [ctx.attr._release[0][ReleaseInfo]],
        attrs = {"_release": release_attr(engine, "target")},
        required_providers = [ModuleInfo],
    )

# Bazel wants each aspect to be a global.
_terraform_release = _release_aspect(ENGINES["terraform"])
_tofu_release = _release_aspect(ENGINES["tofu"])

def module_attr(engine, doc, scope = None, kind = attr.label, **kwargs):
    """An attribute that names the module to run the engine on, for a rule with `ENGINE_VERSION_ATTR`.

    Args:
        engine: The rule's engine.
        doc: The attribute's doc string.
        scope: What the module's hubs may fetch, if not everything.
        kind: `attr.label` or `attr.label_list`.
        **kwargs: More arguments for `kind`.

    Returns:
        The attribute. Its value is always a list.
    """
    release = {"terraform": _terraform_release, "tofu": _tofu_release}[engine.name]
    return kind(doc = doc, providers = [ModuleInfo], aspects = [release], cfg = _TO_MODULE[scope], **kwargs)

def toolchain_of(ctx, engine, target):
    """The engine's ToolchainInfo, from a `module_attr` or a `release_attr`.

    Args:
        ctx: The context of the rule or aspect.
        engine: Its engine.
        target: The one target in that attribute.

    Returns:
        The ToolchainInfo.
    """
    release = target[ReleaseInfo]
    if not release.toolchain:
        refuse(
            ctx,
            "engine_version is {}, but the releases of {} here are {}".format(repr(release.wanted), engine.title, ", ".join(release.known)),
            "choose one of those, or add {}.release(version = {}) to MODULE.bazel".format(engine.name, repr(release.wanted)),
        )
    return release.toolchain
