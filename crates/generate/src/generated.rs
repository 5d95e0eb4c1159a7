//! Tells the targets that we wrote, and may remove again, from those that the user added. Both
//! `generate` and the Gazelle language go by this.

use crate::{
    environments, ignored_file,
    packages::EXPORT_PREFIX,
    unit_rules::{self, CHECKS_RULE},
};
use tf_protocol::Engine;
use tf_workspace::{
    Directives, UNIT_RULE,
    starlark::{self, Piece},
};

/// The rules that we write, without the engine's name before them.
pub const RULES: [&str; 11] = [
    "checks",
    "docs",
    "docs_test",
    "lint_test",
    "module",
    "binary",
    "validate_test",
    "fmt_test",
    "test",
    "providers_lock_test",
    "providers_lock",
];

/// The two write a list of files differently, and each removes only what it could have written.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Generate,
    Gazelle,
}

/// The rule that a function is, or stands for by a `map_kind` directive.
pub fn unmapped_kind<'a>(function: &'a str, directives: &'a Directives) -> &'a str {
    let mapping = directives.mapped_kinds.iter().find(|(_, (mapped, _))| mapped == function);
    mapping.map_or(function, |(kind, _)| kind)
}

/// Which of our rules a function is or stands for, whatever the engine.
pub fn role_of(function: &str, directives: &Directives) -> Option<&'static str> {
    let kind = unmapped_kind(function, directives);
    if kind == "filegroup" {
        return Some("filegroup");
    }
    if let Some(role) = [UNIT_RULE, CHECKS_RULE].into_iter().find(|rule| *rule == kind) {
        return Some(role);
    }
    let without_engine = Engine::ALL
        .into_iter()
        .find_map(|engine| kind.strip_prefix(engine.name())?.strip_prefix('_'));
    RULES.into_iter().find(|rule| Some(*rule) == without_engine)
}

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
        (UNIT_RULE, unit_rules::NAME) | (CHECKS_RULE, CHECKS_RULE) => writer == Writer::Generate,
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
    binary.argument("tags").is_some_and(|tags| tags.contains(&starlark::quote(environments::TAG)))
}
