"""What the rules need to know of each engine. The helpers have the rest, in crates/protocol/src/engine.rs."""

def _engine(name, title, source_suffixes):
    return struct(
        name = name,
        title = title,
        source_suffixes = source_suffixes,
        # Actions run the engine where Bazel executes; binaries and tests, where they are built for.
        exec_toolchain = Label("//{}:toolchain_type".format(name)),
        target_toolchain = Label("//{}:target_toolchain_type".format(name)),
        # The repository in which the extension says which releases it has, and offers the other tools.
        releases = "@{}.releases//:".format(name),
    )

TERRAFORM = _engine("terraform", "Terraform", [".tf", ".tf.json"])
TOFU = _engine("tofu", "OpenTofu", [".tf", ".tf.json", ".tofu", ".tofu.json"])
ENGINES = {engine.name: engine for engine in [TERRAFORM, TOFU]}

def release_files():
    """The label of each engine's `releases.json`, as text. Naming it evaluates no extension."""
    return {name: str(Label(engine.releases + "releases.json")) for name, engine in ENGINES.items()}
