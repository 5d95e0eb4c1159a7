//! A plan check that runs Rego on conftest.
//!
//! conftest reports only the messages in a set. It counts any other value of a rule as a success, even
//! the `true` of `deny if ...`. So we run it a second time, on a policy of ours that shows each rule's value.

use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tf_base::{
    Context, Result,
    console::{self, Stream},
    files, problem, text,
};
use tf_protocol::RunfilesKey;
use tf_workspace::Launch;

/// The package of our own policy.
const VALUES_NAMESPACE: &str = "rules_terraform_values";

#[derive(Deserialize)]
pub struct Request {
    conftest: RunfilesKey,
    srcs: Vec<RunfilesKey>,
    data: Vec<RunfilesKey>,
    /// Empty for all.
    namespaces: Vec<String>,
}

/// What conftest says of one namespace.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    namespace: String,
    successes: usize,
    failures: Vec<Message>,
    warnings: Vec<Message>,
    exceptions: Vec<Message>,
}

impl Verdict {
    fn has_rules(&self) -> bool {
        self.successes + self.failures.len() + self.warnings.len() + self.exceptions.len() > 0
    }
}

#[derive(Deserialize)]
struct Message {
    msg: String,
}

/// conftest, with the user's files and the plan.
struct Conftest {
    program: PathBuf,
    /// Holds copies, so that conftest finds no conftest.toml, and its messages have workspace paths.
    dir: tempfile::TempDir,
    file_flags: Vec<String>,
    plan: PathBuf,
}

pub fn run(launch: &Launch, request: &Request) -> Result<i32> {
    let [plan] = &launch.arguments[..] else {
        return Err(problem!("a policy takes one argument, the path of a plan's JSON")
            .fix("list it in a binary's plan_checks, or give it what show -json prints"));
    };
    let conftest = Conftest::new(launch, request, launch.caller.join(plan))?;
    let mut flags: Vec<_> =
        request.namespaces.iter().map(|name| format!("--namespace={name}")).collect();
    // By default conftest looks only at `package main`, and passes if there is none.
    if flags.is_empty() {
        flags.push("--all-namespaces".to_owned());
    }
    let (verdicts, mut has_passed) = conftest.test(&flags)?;

    let mut with_rules = Vec::new();
    for verdict @ Verdict { namespace, failures, warnings, .. } in &verdicts {
        if verdict.has_rules() {
            with_rules.push(namespace);
        }
        failures.iter().for_each(|failure| report("denied", &failure.msg));
        warnings.iter().for_each(|warning| report("warning", &warning.msg));
    }
    let idle = request.namespaces.iter().find(|name| !with_rules.contains(name));
    if with_rules.is_empty() || idle.is_some() {
        let what = idle.map_or("the policy".to_owned(), |name| format!("the namespace {name}"));
        return Err(problem!("{what} has no rule that conftest runs")
            .fix("name a rule deny, violation or warn, and check the policy's namespaces"));
    }

    for (namespace, rule, value) in conftest.rule_values(request, &verdicts)? {
        let is_warning = rule.starts_with("warn");
        for overlooked in overlooked_by_conftest(&value) {
            let message = format!("{namespace}.{rule} gives {overlooked}");
            report(if is_warning { "warning" } else { "denied" }, &message);
            if !is_warning {
                has_passed = false;
            }
        }
    }
    Ok(if has_passed { 0 } else { 1 })
}

fn report(kind: &str, message: &str) {
    console::write(Stream::Stdout, &format!("{kind}: {message}\n"));
}

impl Conftest {
    fn new(launch: &Launch, request: &Request, plan: PathBuf) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let mut file_flags = Vec::new();
        for (flag, keys) in [("--policy", &request.srcs), ("--data", &request.data)] {
            for (index, key) in keys.iter().enumerate() {
                // conftest would make a data file's directories part of its place in `data`.
                let name = if flag == "--data" {
                    format!("{index}-{}", tf_address::path::split(key.source_path()).1)
                } else {
                    key.source_path().to_owned()
                };
                files::copy(&launch.runfiles.path(key)?, &dir.path().join(&name))?;
                file_flags.push(format!("{flag}={name}"));
            }
        }
        let program = fs_err::canonicalize(launch.runfiles.path(&request.conftest)?)?;
        Ok(Self { program, dir, file_flags, plan })
    }

    /// Also tells whether conftest passes the plan.
    fn test(&self, flags: &[String]) -> Result<(Vec<Verdict>, bool)> {
        let mut command = Command::new(&self.program);
        command.args(["test", "--output=json", "--no-color", "--parser=json"]);
        command.args(&self.file_flags).args(flags).arg(&self.plan);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("CONFTEST_") {
                command.env_remove(name);
            }
        }
        command.current_dir(self.dir.path()).stdin(Stdio::null());
        let output = command.output().context("cannot start conftest")?;
        let Ok(verdicts) = serde_json::from_slice(&output.stdout) else {
            return Err(problem!("conftest failed\n{}", text::decode(&output.stderr).trim())
                .fix("correct the policy"));
        };
        Ok((verdicts, output.status.success()))
    }

    /// The namespace, name and value of each rule that has a value and no exception.
    fn rule_values(
        &self,
        request: &Request,
        verdicts: &[Verdict],
    ) -> Result<Vec<(String, String, Value)>> {
        let mut names = BTreeSet::new();
        for key in &request.srcs {
            names.extend(possible_rule_names(&self.dir.path().join(key.source_path()))?);
        }
        let mut policy = format!("package {VALUES_NAMESPACE}\nimport rego.v1\n");
        // Looking into a package that holds only functions would be a type error.
        for Verdict { namespace, .. } in verdicts.iter().filter(|verdict| verdict.has_rules()) {
            // The value of `a.deny_b` may be a package, and then it is no rule.
            let is_package = |name: &str| {
                let path = format!("{namespace}.{name}.");
                verdicts.iter().any(|other| format!("{}.", other.namespace).starts_with(&path))
            };
            // An exception names `deny_a_b` as "a_b", and `deny` as "".
            let rules: Vec<_> = (names.iter().filter(|name| !is_package(name)))
                .map(|name| (name, name.split_once('_').map_or("", |(_, rest)| rest)))
                .collect();
            policy += &format!(
                r#"
warn contains json.marshal([{quoted}, name, value]) if {{
    some [name, short_name] in {rules}
    # Looked up by a variable, so that a helper with this name is no type error.
    some key in ["exception"]
    not short_name in {{excepted | excepted := data.{namespace}[key][_][_]}}
    value := data.{namespace}[name]
}}
"#,
                quoted = json!(namespace),
                rules = json!(rules),
            );
        }
        let file = format!("{VALUES_NAMESPACE}.rego");
        fs_err::write(self.dir.path().join(&file), policy)?;

        let (verdicts, _) =
            self.test(&[format!("--policy={file}"), format!("--namespace={VALUES_NAMESPACE}")])?;
        let mut values = Vec::new();
        for warning in verdicts.iter().flat_map(|verdict| &verdict.warnings) {
            values.push(serde_json::from_str(&warning.msg).context("cannot read a rule's value")?);
        }
        Ok(values)
    }
}

/// Every word that is named like one of conftest's rules, in a file or a directory of Rego. A word that
/// is no rule does no harm, because it has no value.
fn possible_rule_names(source: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    if source.is_dir() {
        for entry in fs_err::read_dir(source)? {
            names.extend(possible_rule_names(&entry?.path())?);
        }
        return Ok(names);
    }
    let rego = text::decode(&fs_err::read(source)?);
    for reference in rego.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.') {
        // A rule is defined by the first name of a reference such as `deny.a`.
        let name = reference.split('.').next().unwrap_or("");
        let parts: Vec<_> = name.split('_').collect();
        if matches!(parts[0], "deny" | "violation" | "warn") && !parts.contains(&"") {
            names.insert(name.to_owned());
        }
    }
    Ok(names)
}

/// What a rule's value objects to without conftest saying so. A set arrives as an array.
fn overlooked_by_conftest(value: &Value) -> Vec<&Value> {
    let is_message = |member: &Value| {
        let message = member.get("msg").unwrap_or(member);
        message.as_str().is_some_and(|text| !text.is_empty())
    };
    match value {
        Value::Array(members) => members.iter().filter(|member| !is_message(member)).collect(),
        _ if is_false_or_empty(value) => Vec::new(),
        _ => vec![value],
    }
}

fn is_false_or_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_true) => !is_true,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(members) => members.is_empty(),
        Value::Object(members) => members.values().all(is_false_or_empty),
    }
}
