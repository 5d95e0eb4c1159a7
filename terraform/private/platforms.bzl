"""The platforms that the engines are released for, under the engines' own names."""

_ARCHITECTURES = {
    "darwin": ["amd64", "arm64"],
    "freebsd": ["386", "amd64", "arm"],
    "linux": ["386", "amd64", "arm", "arm64"],
    "openbsd": ["386", "amd64"],
    "windows": ["386", "amd64"],
}
_CPUS = {"386": "x86_32", "amd64": "x86_64", "arm": "arm", "arm64": "aarch64"}

PLATFORMS = {
    "{}_{}".format(os, architecture): [
        Label("@platforms//os:" + ("osx" if os == "darwin" else os)),
        Label("@platforms//cpu:" + _CPUS[architecture]),
    ]
    for os, architectures in _ARCHITECTURES.items()
    for architecture in architectures
}

DEFAULT_LOCK_PLATFORMS = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"]

PLATFORMS_ATTR = {
    "_constraints": attr.label_keyed_string_dict(
        default = {constraint: constraint.name for constraints in PLATFORMS.values() for constraint in constraints},
    ),
}

def target_platform(ctx):
    """The engines' name for the target platform of a rule that has `PLATFORMS_ATTR`.

    Args:
        ctx: The rule's context.

    Returns:
        A name such as `linux_amd64`.
    """
    held = [name for target, name in ctx.attr._constraints.items() if ctx.target_platform_has_constraint(target[platform_common.ConstraintValueInfo])]
    for name, constraints in PLATFORMS.items():
        if all([constraint.name in held for constraint in constraints]):
            return name
    fail("{}: the engines do not run on the target platform. Set `platform` to one of: {}".format(ctx.label, ", ".join(PLATFORMS)))

# buildifier: disable=unnamed-macro
def select_package(repository, target = "package"):
    """A `select` that gives the canonical label of `@<repository>.<platform>//:<target>`."""
    return select(
        {
            Label("//terraform/private/platforms:" + name): str(native.package_relative_label("@{}.{}//:{}".format(repository, name, target)))
            for name in PLATFORMS
        },
        no_match_error = "engines, providers and tools exist only for these platforms: " + ", ".join(PLATFORMS),
    )
