//! The BUILD files that the release generated.

use crate::adoption::generate;
use support::{files_below, fixture::CliContext, released};

#[test]
fn generating_over_them_changes_nothing() {
    let context = &CliContext::new("terraform");
    released::copy(context, "generated", &context.workspace);
    generate(context, "-check").passes();
    snapshot!(context, generate(context, ""), @"
    exit code: 0
    --- stderr
    rules_terraform: roots: 3, libraries: 1, files changed: 0
    ");

    let names = files_below(&released::path("generated"));
    assert_eq!(files_below(&context.workspace), names);
    for name in names {
        let expected = released::read(context, &format!("generated/{name}"));
        assert_eq!(context.read(&name), expected, "{name}");
    }
}
