//! Tells the targets that we wrote, and may remove again, from those that the user added. Both
//! `generate` and the Gazelle language go by this.

use crate::{
    build_file::IGNORED,
    starlark::{self, Piece},
    targets::EXPORT_PREFIX,
};
use tf_protocol::Engine;
use tf_workspace::Directives;

/// The rules that we write, without the engine's name before them.
pub const RULES: [&str; 7] = [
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
    match (role, name.strip_suffix(".run").unwrap_or(&name)) {
        ("module", _) if writer == Writer::Gazelle => is_list,
        ("module", _) => srcs.contains(IGNORED),
        ("filegroup", _) => {
            name.split('.').next() == Some(EXPORT_PREFIX) && (is_list || writer == Writer::Generate)
        }
        ("binary", name) => Engine::named(name).is_some() && is_on_own_module,
        ("validate_test", "validate") | ("fmt_test", "fmt") | ("test", "test") => {
            is_on_own_module && writer == Writer::Generate
        }
        ("providers_lock_test", "providers_lock") | ("providers_lock", "providers_lock.update") => {
            is_on_own_module
        }
        _ => false,
    }
}
