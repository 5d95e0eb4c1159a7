"""The rules_rust targets of one crate. Third-party deps come from its Cargo.toml."""

load("@crates//:defs.bzl", "all_crate_deps")
load("@rules_rust//rust:defs.bzl", "rust_binary", "rust_library", "rust_test")

_VERSION = "0.1.0"

def _crate(rule, name, deps, test_data):
    dev_deps = all_crate_deps(normal_dev = True)
    rule(
        name = name,
        srcs = native.glob(["src/**/*.rs"]),
        compile_data = native.glob(["src/**/*.json"], allow_empty = True),
        version = _VERSION,
        visibility = ["//crates:__subpackages__"],
        deps = all_crate_deps(normal = True) + deps,
    )
    rust_test(name = name + "_test", size = "small", crate = name, deps = dev_deps)
    for source in native.glob(["tests/*.rs"], allow_empty = True):
        rust_test(
            name = source.removeprefix("tests/").removesuffix(".rs") + "_test",
            size = "small",
            srcs = [source],
            data = test_data,
            env = {"CARGO_MANIFEST_DIR": native.package_name()},
            deps = all_crate_deps(normal = True, normal_dev = True) + deps + [name],
        )

def library_crate(name, deps = [], test_data = []):
    _crate(rust_library, name, deps, test_data)

def binary_crate(name, deps = []):
    _crate(rust_binary, name, deps, [])
