//! The `# gazelle:` comments of a BUILD file. All but `exclude` hold for everything below it.

use crate::{BinaryKey, BinarySettings, ConfiguredTool, NamedConfig, starlark, version_files};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::{Place, Problem, Result, problem};
use tf_protocol::Engine;

const CHECKS: [&str; 5] = ["docs", "fmt", "lint", "test", "validate"];

const OWN_NAMES: [&str; 12] = [
    "tf_binary",
    "tf_binary_without",
    "tf_check_engines",
    "tf_default_visibility",
    "tf_deps_hub",
    "tf_docs_config",
    "tf_engine",
    "tf_environment",
    "tf_environments",
    "tf_kind",
    "tf_lint_config",
    "tf_skip_checks",
];

/// Gazelle's own directives that we follow too.
const SHARED_NAMES: [&str; 2] = ["exclude", "map_kind"];

#[derive(Clone, Default)]
pub struct Directives {
    pub engine: Option<Engine>,
    /// Absent for `auto`, where a backend makes a root.
    pub is_root: Option<bool>,
    /// Once set, even to nothing, these take the place of the default hub.
    pub hubs: Option<Vec<String>>,
    pub visibility: Vec<String>,
    /// From a rule to the macro that stands for it, and that macro's file.
    pub mapped_kinds: BTreeMap<String, (String, String)>,
    /// Paths in the workspace that get no targets.
    excluded: Vec<String>,
    /// Further engines to check a library on, each with its version unless that is the default.
    pub check_engines: Vec<(Engine, Option<String>)>,
    /// The names of the usual checks that are not wanted.
    pub skipped_checks: Vec<String>,
    /// With the place of the directive.
    pub environments: Option<(EnvironmentNames, Place)>,
    pub environment: Option<EnvironmentTemplate>,
    pub binaries: BinarySettings,
    named_configs: BTreeMap<ConfiguredTool, NamedConfig>,
    /// Whether one here or above has an error, so that it is unknown which targets are wanted.
    pub has_errors: bool,
    /// Those that are named like ours but are not. Another extension of Gazelle's may know them.
    pub unknown: Vec<(String, Place)>,
}

#[derive(Clone)]
pub enum EnvironmentNames {
    /// Each name for which all files of the template exist.
    Auto,
    Listed(Vec<String>),
}

/// What makes an environment's binary. `{env}` stands for its name, and `{dir}` for that of the
/// root's directory. Files count from that directory.
#[derive(Clone, Default)]
pub struct EnvironmentTemplate {
    pub workspace: Option<String>,
    pub var_files: Vec<String>,
    pub backend_config_files: Vec<String>,
}

impl EnvironmentTemplate {
    fn parse(values: &[&str]) -> Result<Self, &'static str> {
        let mut template = Self::default();
        for value in values {
            let Some((key, text)) = value.split_once('=').filter(|(_, text)| !text.is_empty())
            else {
                return Err("settings such as workspace={env}, with no space inside one");
            };
            if text.replace("{env}", "").replace("{dir}", "").contains(['{', '}']) {
                return Err("only {env} and {dir} between braces");
            }
            match key {
                "workspace" => template.workspace = Some(text.to_owned()),
                "var_file" => template.var_files.push(text.to_owned()),
                "backend_config_file" => template.backend_config_files.push(text.to_owned()),
                _ => return Err("only workspace=, var_file= and backend_config_file="),
            }
        }
        if !values.iter().any(|value| value.contains("{env}")) {
            return Err("{env} in one of the settings, or all environments are the same");
        }
        Ok(template)
    }
}

impl EnvironmentNames {
    /// Whether it can be the name of a target.
    pub fn is_name(name: &str) -> bool {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    }
}

fn engine_and_version(text: &str) -> Option<(Engine, Option<String>)> {
    match text.split_once('@') {
        Some((name, version)) => Some((Engine::named(name)?, Some(version_files::exact(version)?))),
        None => Some((Engine::named(text)?, None)),
    }
}

/// The first word, and what follows it.
fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

/// A comment starts at a `#` that starts a word outside double quotes.
fn without_comment(values: &str) -> &str {
    let starts_comment = |before: &&str| {
        before.chars().next_back().is_none_or(char::is_whitespace)
            && before.matches('"').count().is_multiple_of(2)
    };
    values.match_indices('#').map(|(at, _)| &values[..at]).find(starts_comment).unwrap_or(values)
}

/// The directive of ours that a name seems to stand for, by its spelling or by its `values`.
fn meant_name(name: &str, values: &str) -> Option<&'static str> {
    let name = name.to_lowercase().replace('-', "_");
    let distance = |own: &&str| strsim::damerau_levenshtein(&name, own);
    let nearest = OWN_NAMES.into_iter().min_by_key(distance)?;
    let sets = |key: BinaryKey| {
        values.split_whitespace().any(|word| word.split('=').next() == Some(key.name()))
    };
    if distance(&nearest) <= 2 {
        Some(nearest)
    } else if name.starts_with("tf_bin") || sets(BinaryKey::PlanCheck) {
        Some(if name.contains("with") { "tf_binary_without" } else { "tf_binary" })
    } else {
        (name.starts_with("tf_") && BinaryKey::ALL.into_iter().any(sets)).then_some(nearest)
    }
}

/// Fails if a comment that does not start with `gazelle:` seems to be meant as a directive of ours.
fn check_is_no_directive(comment: &str) -> Result<()> {
    let text = comment.trim_start_matches(|c: char| c == '#' || c.is_whitespace());
    let (prefix, rest) = text.split_once([':', ' ', '\t']).unwrap_or((text, ""));
    let meant = if strsim::damerau_levenshtein(&prefix.to_lowercase(), "gazelle") <= 2 {
        let (name, values) = split_word(rest.trim_start_matches([':', ' ', '\t']));
        meant_name(name, values)
    } else {
        OWN_NAMES.into_iter().find(|own| *own == prefix && split_word(rest).0.contains('='))
    };
    meant.map_or(Ok(()), |name| {
        Err(problem!("this comment looks like gazelle:{name}, but is no directive")
            .fix(format!("start it with `# gazelle:{name}`, or remove it")))
    })
}

impl Directives {
    /// Those of one BUILD file alone, without any that has an error.
    pub fn of_file(file: &str, text: &str) -> Self {
        let mut directives = Self::default();
        directives.read(file, text);
        directives
    }

    /// The tool's configuration, if the BUILD file of `dir` itself names one.
    pub fn named_config(&self, dir: &str, tool: ConfiguredTool) -> Option<&NamedConfig> {
        self.named_configs.get(&tool).filter(|config| config.is_named_in(dir))
    }

    pub fn excludes(&self, dir: &str) -> bool {
        self.excluded.iter().any(|excluded| path::contains(excluded, dir))
    }

    /// The macro that `map_kind` puts in the place of `rule`, or else the rule itself.
    pub fn function_for<'a>(&'a self, rule: &'a str) -> &'a str {
        self.mapped_kinds.get(rule).map_or(rule, |(mapped, _)| mapped)
    }

    /// Applies the directives of the BUILD file `file`, and gives the problems with them.
    pub(crate) fn read(&mut self, file: &str, text: &str) -> Vec<Problem> {
        if let Some(line) = starlark::line_with_lone_return(text) {
            self.has_errors = true;
            let problem = problem!(
                "a line ends in a carriage return (CR) alone, which is no line end to Bazel"
            );
            return vec![
                problem
                    .at(Place { file: file.to_owned(), line })
                    .fix("save the file with LF or CRLF line ends"),
            ];
        }
        let mut problems = Vec::new();
        for comment in starlark::comments(text) {
            let place = Place { file: file.to_owned(), line: comment.line };
            let outcome = match comment.text.trim_start().strip_prefix("gazelle:").map(split_word) {
                Some((name, rest)) => {
                    self.read_one(&place, name, without_comment(rest), comment.is_in_brackets)
                }
                None => check_is_no_directive(comment.text),
            };
            if let Err(problem) = outcome {
                self.has_errors = true;
                problems.push(problem.at(place));
            }
        }
        problems
    }

    fn read_one(
        &mut self,
        place: &Place,
        name: &str,
        rest: &str,
        is_in_brackets: bool,
    ) -> Result<()> {
        if !OWN_NAMES.contains(&name) && !SHARED_NAMES.contains(&name) {
            if let Some(meant) = meant_name(name, rest) {
                return Err(problem!("gazelle:{name} is misspelt").fix(format!("write {meant}")));
            }
            if name.starts_with("tf_") {
                self.unknown.push((name.to_owned(), place.clone()));
            }
            return Ok(());
        }
        // Gazelle does not look there, and `generate` may rewrite the list around it.
        if is_in_brackets {
            return Err(problem!("gazelle:{name} stands inside brackets")
                .fix("move it to a line of its own between two statements"));
        }
        if rest.contains(char::REPLACEMENT_CHARACTER) {
            return Err(problem!("gazelle:{name} is not UTF-8").fix("save the file as UTF-8"));
        }
        if let Some(tool) = ConfiguredTool::ALL.into_iter().find(|tool| tool.directive() == name) {
            self.named_configs.insert(tool, NamedConfig::parse(tool, rest, place)?);
            return Ok(());
        }
        let values = Vec::from_iter(rest.split_whitespace());
        match name {
            "tf_binary" => self.binaries.add(rest, place),
            "tf_binary_without" => self.binaries.waive(rest, place),
            _ => self.apply(place.clone(), name, &values).map_err(|expected| {
                problem!("gazelle:{name} cannot be {:?}", values.join(" "))
                    .fix(format!("write {expected}"))
            }),
        }
    }

    fn apply(&mut self, place: Place, name: &str, values: &[&str]) -> Result<(), &'static str> {
        let is_repository = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let is_label = |label: &&str| label.starts_with("//") || label.starts_with(['@', ':']);
        let hubs: Vec<_> = values.iter().map(|name| name.trim_start_matches('@')).collect();
        match (name, values) {
            ("tf_engine", [name]) if Engine::named(name).is_some() => {
                self.engine = Engine::named(name)
            }
            ("tf_engine", _) => return Err("terraform or tofu"),
            ("tf_kind", ["root"]) => self.is_root = Some(true),
            ("tf_kind", ["module"]) => self.is_root = Some(false),
            ("tf_kind", ["auto"]) => self.is_root = None,
            ("tf_kind", _) => return Err("root, module or auto"),
            ("tf_deps_hub", _) if hubs.iter().all(is_repository) => {
                self.hubs = Some(hubs.into_iter().map(str::to_owned).collect())
            }
            ("tf_deps_hub", _) => return Err("the names of hubs, with spaces between them"),
            ("tf_default_visibility", _) if values.iter().all(is_label) => {
                self.visibility = values.iter().map(|label| label.to_string()).collect()
            }
            ("tf_default_visibility", _) => return Err("labels, with spaces between them"),
            ("tf_check_engines", _) => {
                let engines = values.iter().map(|text| engine_and_version(text));
                self.check_engines = engines
                    .collect::<Option<_>>()
                    .ok_or("engines such as tofu or terraform@1.9.8, with spaces between them")?;
            }
            ("tf_skip_checks", _) if values.iter().all(|name| CHECKS.contains(name)) => {
                self.skipped_checks = values.iter().map(|name| name.to_string()).collect()
            }
            ("tf_skip_checks", _) => return Err("any of docs, fmt, lint, test and validate"),
            ("tf_environments", []) => self.environments = None,
            ("tf_environments", ["auto"]) => {
                self.environments = Some((EnvironmentNames::Auto, place))
            }
            ("tf_environments", _)
                if values.iter().all(|name| *name != "auto" && EnvironmentNames::is_name(name)) =>
            {
                let names = values.iter().map(|name| name.to_string()).collect();
                self.environments = Some((EnvironmentNames::Listed(names), place))
            }
            ("tf_environments", _) => {
                return Err(
                    "auto, or names of letters, digits, _, - and ., with spaces between them",
                );
            }
            ("tf_environment", []) => self.environment = None,
            ("tf_environment", _) => self.environment = Some(EnvironmentTemplate::parse(values)?),
            ("map_kind", [rule, replacement, file]) => {
                self.mapped_kinds
                    .insert(rule.to_string(), (replacement.to_string(), file.to_string()));
            }
            ("map_kind", _) => return Err("a rule, your macro and the label of its file"),
            ("exclude", [_, ..]) => {
                self.excluded.extend(path::join(path::split(&place.file).0, &values.join(" ")))
            }
            _ => {}
        }
        Ok(())
    }
}
