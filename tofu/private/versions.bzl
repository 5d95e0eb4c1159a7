"""Releases of OpenTofu, with the SHA-256 of each archive. `cargo xtask versions` adds to them."""

DEFAULT_VERSION = "1.13.1"

CHECKSUMS = {
    "1.12.8": {
        "darwin_amd64": "fe3a4fda983bc6919ba80a31ca4ea123cbaae18283c28515e36d512f66b59458",
        "darwin_arm64": "b3974ac6b17b2e283a7c3e5dace22d9b70b0d96b4f0d3714b6ed04153694e53b",
        "linux_amd64": "e280accc5e074c69d6b731cca939d4d030fdffc616b146e35227cd0c9208ba82",
        "linux_arm64": "255c39923b2e1ad969fbdb6460e43cbbb90156b58d586fa6f361c2acd6403afb",
        "windows_amd64": "10bbdf1856184dc18e05090692e0a67c788e532cc6ee593bcf12902fc873b7cd",
    },
    "1.13.0": {
        "darwin_amd64": "c4eea55d524073fc90244a035fb2c31a3f108bcedf16e7f449f0831e772d3287",
        "darwin_arm64": "6e03dc4d12df57c0f7da38cb963f28e8d0418eb6f0762a2fc5eb3988da6b396d",
        "linux_amd64": "ad494034a03aaa66d93fc1c2c164d01bedf21b44cfb8b616182cb69424a67672",
        "linux_arm64": "34dfd5c6d7de0372789d92dc0db52a9c710edac7cc2abef404a76a1fae6f2ef8",
        "windows_amd64": "cc19de2b9461d62ccf73d422703d939c44d6ffcd94e95bacf43752c34125f5d6",
    },
    "1.13.1": {
        "darwin_amd64": "d44ab59ec53fb18e900f4ae3fc8b72e042c9e03ca957860edbaac04e4427218d",
        "darwin_arm64": "81aebe6453223bcb3ce3c28424b36d009ebfddd3ad65ad1ec3eed0d0d574a77b",
        "linux_amd64": "8ccbc6f8ee21d2827715f3c6e08a9b3e0209b1e62057c05067ef117e047c1a80",
        "linux_arm64": "b9614df40575cc3fc10a8a25025b7245d961da279f715ea3efff4ddae8e6938a",
        "windows_amd64": "5b653d1d95719eeec4ccf55f0e2102081b6f589d788197f1cabeb89cbd4078a7",
    },
}
