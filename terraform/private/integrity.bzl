"""Where a release's helper binaries are. `cargo xtask dist` fills this in, in the release archive alone."""

# From a platform to the `url` and `sha256` of its archive.
RELEASED_HELPERS = {}
