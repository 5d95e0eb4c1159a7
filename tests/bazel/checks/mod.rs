//! The test rules and the aspects.

mod aspects;
mod drift;
mod hermetic;
mod native_tests;
mod plans;

/// The flags that turn on both of the engine's aspects.
const ASPECTS: &str = "--aspects=@rules_terraform//$E:$E_fmt_aspect.bzl%$E_fmt_aspect --output_groups=+$E_fmt_checks \
    --aspects=@rules_terraform//$E:$E_validate_aspect.bzl%$E_validate_aspect --output_groups=+$E_validate_checks";
