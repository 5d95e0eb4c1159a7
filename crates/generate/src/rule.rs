//! A target that is to be written, and the names that all three steps share.

use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_protocol::Engine;
use tf_workspace::{BinarySetting, Directives, UNIT_RULE};

pub const EXPORT_PREFIX: &str = "tf_files";
pub const PUBLIC: &str = "//visibility:public";

/// Marks the binary of an environment, so that it can be removed with that environment.
pub const ENVIRONMENT_TAG: &str = "tf_environment";

/// Follows each value that a `tf_binary` directive has put there, so that it can be removed with that directive.
pub const DIRECTIVE_MARK: &str = "# tf_binary";

pub const CHECKS_RULE: &str = "terragrunt_checks";
pub const TEMPLATE_RULE: &str = "terragrunt_template";
pub const UNIT_NAME: &str = "terragrunt";

/// The macros that we write for Terragrunt.
pub const UNIT_RULES: [&str; 3] = [UNIT_RULE, CHECKS_RULE, TEMPLATE_RULE];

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

#[derive(Clone, Default)]
pub struct Rule {
    /// Before any `map_kind`.
    pub kind: String,
    pub name: String,
    pub attributes: Vec<(&'static str, Value)>,
    /// Written only when the target has none.
    pub visibility: Vec<String>,
    /// For the macro of the usual checks, the names of the targets that it declares.
    pub declares: Vec<String>,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    True,
    Files(Files),
    /// A list whose order matters.
    Ordered(Vec<String>),
    /// Strings for a list that is also the user's. They are added, and nothing is ever removed.
    Additions(BTreeSet<String>),
    /// A dict of strings, which is left out when it is empty.
    Table(BTreeMap<String, String>),
    /// The attribute is removed.
    Absent,
}

/// Labels and file names, of which `matched` can be written as a glob instead.
#[derive(Clone, Default)]
pub struct Files {
    pub glob: Option<Glob>,
    pub excludes: BTreeSet<String>,
    pub matched: Vec<String>,
    pub listed: BTreeSet<String>,
}

#[derive(Clone)]
pub enum Glob {
    SourcesOf(Engine),
    Patterns(Vec<String>),
}

/// A setting of a `tf_binary` directive, for the binaries of one package.
pub struct Setting<'a> {
    pub directive: &'a BinarySetting,
    /// As the attribute has it, where a file's path has become a label.
    pub value: String,
}

impl Rule {
    pub fn new(
        engine: Engine,
        kind: &str,
        name: &str,
        attributes: Vec<(&'static str, Value)>,
    ) -> Self {
        Self {
            kind: format!("{engine}_{kind}"),
            name: name.to_owned(),
            attributes,
            ..Self::default()
        }
    }

    pub fn get(&self, attribute: &str) -> Option<&Value> {
        self.attributes.iter().find(|(name, _)| *name == attribute).map(|(_, value)| value)
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    /// A sorted list, which is left out when it is empty.
    pub fn list(items: impl IntoIterator<Item = String>) -> Self {
        Self::Files(Files { listed: items.into_iter().collect(), ..Files::default() })
    }

    pub fn flag(is_set: bool) -> Self {
        if is_set { Self::True } else { Self::Absent }
    }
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
    if let Some(role) = UNIT_RULES.into_iter().find(|rule| *rule == kind) {
        return Some(role);
    }
    let without_engine = Engine::ALL
        .into_iter()
        .find_map(|engine| kind.strip_prefix(engine.name())?.strip_prefix('_'));
    RULES.into_iter().find(|rule| Some(*rule) == without_engine)
}

pub fn label(package: &str, name: &str) -> String {
    if path::split(package).1 == name {
        format!("//{package}")
    } else {
        format!("//{package}:{name}")
    }
}

pub fn is_package_name(dir: &str) -> bool {
    dir.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b':' && byte != b'\\')
}
