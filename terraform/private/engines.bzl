"""All that differs between the two engines."""

def _engine(name, title, source_suffixes):
    return struct(
        name = name,
        title = title,
        source_suffixes = source_suffixes,
        # Actions run the engine where Bazel executes; binaries and tests, where they are built for.
        exec_toolchain = Label("//{}:toolchain_type".format(name)),
        target_toolchain = Label("//{}:target_toolchain_type".format(name)),
    )

TERRAFORM = _engine("terraform", "Terraform", [".tf", ".tf.json"])
TOFU = _engine("tofu", "OpenTofu", [".tf", ".tf.json", ".tofu", ".tofu.json"])
ENGINES = {engine.name: engine for engine in [TERRAFORM, TOFU]}
