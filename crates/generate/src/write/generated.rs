//! Tells the targets that we wrote, and may remove again, from those that the user added. Both
//! `generate` and the Gazelle language go by this.

use super::ignored_file;
use crate::rule::{CHECKS_RULE, ENVIRONMENT_TAG, EXPORT_PREFIX, TEMPLATE_RULE, UNIT_NAME, Writer};
use tf_protocol::Engine;
use tf_workspace::{
    UNIT_RULE,
    starlark::{self, Piece},
};

/// Whether a target looks just like one that `writer` would write.
pub fn is_generated(statement: &Piece, role: &str, writer: Writer) -> bool {
    let name = statement.name().unwrap_or_default();
    let srcs = statement.argument("srcs").unwrap_or_default();
    let is_list = starlark::is_list(&srcs);
    let is_on_own_module = ["root", "target"]
        .iter()
        .filter_map(|attribute| statement.argument(attribute))
        .any(|label| label.starts_with("\":"));
    let is_generates = is_on_own_module && writer == Writer::Generate;
    let has_run_suffix = name.ends_with(".run");
    let mut name = name.trim_end_matches(".run");
    // A check on a further engine has that engine's name at its end.
    for engine in Engine::ALL {
        if let Some((start, version)) = name.rsplit_once(&format!(".{engine}"))
            && (version.is_empty() || version.starts_with('-'))
            && role != "binary"
        {
            name = start;
        }
    }
    let test_directory =
        statement.argument("test_directory").and_then(|code| starlark::unquote(&code));
    match (role, name) {
        (UNIT_RULE, UNIT_NAME) | (CHECKS_RULE, CHECKS_RULE) => true,
        (UNIT_RULE, _) => statement.argument("generated_from").is_some(),
        (CHECKS_RULE, name) => name.ends_with(".checks"),
        (TEMPLATE_RULE, name) => name == TEMPLATE_RULE,
        ("module", _) if writer == Writer::Gazelle => is_list,
        ("module", _) => ignored_file::symbols().any(|symbol| srcs.contains(&symbol)),
        ("filegroup", _) => {
            name.split('.').next() == Some(EXPORT_PREFIX) && (is_list || writer == Writer::Generate)
        }
        ("binary", name) => {
            is_on_own_module && (Engine::named(name).is_some() || is_environment(statement))
        }
        ("validate_test", "validate") | ("fmt_test", "fmt") | ("test", "test") | ("checks", _) => {
            is_generates
        }
        ("test", name) => {
            is_generates
                && test_directory
                    .is_some_and(|dir| name == format!("test.{}", dir.replace('/', "+")))
        }
        // Under their usual names these are in the macro, so such a target is the user's.
        ("lint_test", "lint") | ("docs_test", "docs") | ("docs", "docs.update") => {
            is_generates && has_run_suffix
        }
        ("providers_lock_test", "providers_lock") | ("providers_lock", "providers_lock.update") => {
            is_on_own_module
        }
        _ => false,
    }
}

pub fn is_environment(binary: &Piece) -> bool {
    binary.argument("tags").is_some_and(|tags| tags.contains(&starlark::quote(ENVIRONMENT_TAG)))
}
