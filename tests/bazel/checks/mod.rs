//! The test rules and the aspects, under Bazel. What the helper then does is in `tests/cli/checks`.

mod aspects;
mod cut_schemas;
mod hermetic;
mod remote_execution;
mod reports;
mod tools;

/// The flags that turn on both of the engine's aspects.
const ASPECTS: &str = "--aspects=@rules_terraform//$E:$E_fmt_aspect.bzl%$E_fmt_aspect --output_groups=+$E_fmt_checks \
    --aspects=@rules_terraform//$E:$E_validate_aspect.bzl%$E_validate_aspect --output_groups=+$E_validate_checks";
