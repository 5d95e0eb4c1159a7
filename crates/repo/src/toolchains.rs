//! The engines that the user has registered as toolchains. No target depends on one, so they are looked
//! for among what `MODULE.bazel` and the bazelrc register.

use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    env::consts::{ARCH, OS},
    path::Path,
};
use tf_base::{Context, Label, Result, text};
use tf_protocol::Engine;
use tf_workspace::{Bazel, starlark, union_of_patterns};

const FLAG: &str = "--extra_toolchains";

#[derive(Clone, Default)]
pub struct OwnToolchains {
    /// Each registration as it is written, in order. That order decides which toolchain is used.
    pub registrations: Vec<Vec<String>>,
    /// By the label of its `toolchain()`. Those for other machines are left out.
    pub toolchains: BTreeMap<Label, Toolchain>,
}

#[derive(Clone, PartialEq)]
pub struct Toolchain {
    pub engine: Engine,
    /// The target that has the executable.
    pub implementation: Label,
    /// The attributes that say when it is used.
    conditions: BTreeMap<String, Value>,
}

impl OwnToolchains {
    /// Asks Bazel only if anything is registered, and loads no toolchain's implementation.
    pub fn query(bazel: &Bazel) -> Result<Self> {
        let mut found = Registrations::default();
        found.read_module_file(bazel.workspace(), "MODULE.bazel");
        found.read_bazelrc(bazel.workspace(), ".bazelrc");
        let mut own = Self { registrations: found.written, toolchains: BTreeMap::new() };
        if found.patterns.is_empty() {
            return Ok(own);
        }
        let targets = union_of_patterns(&Vec::from_iter(found.patterns))?;
        let expression = format!("kind('^toolchain rule', {targets})");
        let flags = ["--output=streamed_jsonproto", "--noproto:default_values"];
        // A registration that cannot be loaded fails every build, and so hides nothing.
        for line in bazel.query(&expression, &flags)?.stdout.lines() {
            let line: Value =
                serde_json::from_str(line).context("cannot read what bazel query prints")?;
            let label = Label::from_canonical(line["rule"]["name"].as_str().unwrap_or(""));
            own.toolchains.extend(Toolchain::read(&line["rule"]).map(|found| (label, found)));
        }
        Ok(own)
    }

    pub fn of(&self, engine: Engine) -> BTreeMap<&Label, &Toolchain> {
        self.toolchains.iter().filter(|(_, toolchain)| toolchain.engine == engine).collect()
    }

    /// A query for the targets that have the executables.
    pub fn implementations(&self) -> Result<String> {
        let labels = self.toolchains.values().map(|toolchain| toolchain.implementation.to_string());
        union_of_patterns(&Vec::from_iter(labels))
    }
}

impl Toolchain {
    /// `None` unless it offers this machine an engine that our extension does not fetch.
    fn read(rule: &Value) -> Option<Self> {
        let attributes = rule["attribute"].as_array()?;
        let attribute = |name: &str| attributes.iter().find(|attribute| attribute["name"] == name);
        let label = |name| Some(Label::from_canonical(attribute(name)?["stringValue"].as_str()?));

        let (kind, implementation) = (label("toolchain_type")?, label("toolchain")?);
        let engine = Engine::named(kind.package())?;
        if implementation.repository().starts_with("rules_terraform") {
            return None;
        }
        let mut conditions = BTreeMap::from([("type".to_owned(), kind.as_str().into())]);
        for name in ["exec_compatible_with", "target_compatible_with", "target_settings"] {
            let Some(attribute) = attribute(name) else { continue };
            let items = attribute["stringListValue"].as_array().into_iter().flatten();
            if items.filter_map(Value::as_str).any(is_for_another_machine) {
                return None;
            }
            conditions.insert(name.to_owned(), attribute.clone());
        }
        Some(Self { engine, implementation, conditions })
    }
}

/// Looking into such a toolchain would download its executable.
fn is_for_another_machine(constraint: &str) -> bool {
    let constraint = Label::from_canonical(constraint);
    let name = match constraint.name() {
        "osx" => "macos",
        "arm64" => "aarch64",
        "x86_32" | "i386" => "x86",
        "armv7" | "aarch32" => "arm",
        name => name,
    };
    constraint.repository().starts_with("platforms")
        && matches!(constraint.package(), "os" | "cpu")
        && ![OS, ARCH].contains(&name)
}

#[derive(Default)]
struct Registrations {
    written: Vec<Vec<String>>,
    patterns: BTreeSet<String>,
    files: BTreeSet<String>,
}

impl Registrations {
    /// Empty for a file that has been read already, or that Bazel cannot read either.
    fn text_of(&mut self, workspace: &Path, file: &str) -> String {
        if !self.files.insert(file.to_owned()) {
            return String::new();
        }
        text::decode(&fs_err::read(workspace.join(file)).unwrap_or_default())
    }

    fn read_module_file(&mut self, workspace: &Path, file: &str) {
        for statement in starlark::split(&self.text_of(workspace, file), '\n').unwrap_or_default() {
            let call = statement.as_call();
            let arguments = call.iter().flat_map(|(_, arguments)| arguments);
            let arguments = arguments.filter(|is| !is.code.is_empty() && is.as_keyword().is_none());
            let literals: Option<Vec<_>> =
                arguments.map(|argument| starlark::unquote(&argument.code)).collect();
            match (call.map(|(function, _)| function), literals) {
                (Some("include"), Some(labels)) => {
                    for label in labels {
                        self.read_module_file(workspace, &Label::new(label).file_path());
                    }
                }
                (Some("register_toolchains"), Some(patterns)) => {
                    self.patterns.extend(patterns.clone());
                    self.written.push(patterns);
                }
                _ if statement.code.contains("register_toolchains") => {
                    self.add_computed(&statement.code);
                }
                _ => {}
            }
        }
    }

    /// Its labels may be any of the workspace, or of a repository that it names.
    fn add_computed(&mut self, code: &str) {
        self.written.push(vec![code.to_owned()]);
        self.patterns.insert("//...".to_owned());
        for text in starlark::literals(code).into_iter().filter_map(starlark::unquote) {
            if let Some((repository, _)) = text.split_once("//")
                && repository.starts_with('@')
                && !repository.contains(['{', '%'])
            {
                self.patterns.insert(format!("{repository}//..."));
            }
        }
    }

    fn read_bazelrc(&mut self, workspace: &Path, file: &str) {
        for line in self.text_of(workspace, file).replace("\\\n", " ").lines() {
            let line = line.split('#').next().unwrap_or("").replace(['"', '\''], "");
            let words = Vec::from_iter(line.split([' ', '\t', '=']).filter(|is| !is.is_empty()));
            if let ["import" | "try-import", file] = words[..] {
                self.read_bazelrc(workspace, file.trim_start_matches("%workspace%/"));
            }
            for pair in words.windows(2).filter(|pair| pair[0] == FLAG) {
                self.patterns.extend(pair[1].split(',').map(str::to_owned));
                self.written.push(vec![words[0].to_owned(), pair[1].to_owned()]);
            }
        }
    }
}
