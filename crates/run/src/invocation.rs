//! The engine's command line, read as the engine will read it.

use anyhow::{Context, Result};
use std::process::Command;
use tf_engine::EngineEnv;

/// The flags whose value may be the next word.
const TAKE_A_VALUE: [&str; 33] = [
    "backend-config",
    "backup",
    "backup-out",
    "config",
    "deprecation",
    "exclude",
    "exclude-file",
    "filter",
    "from-module",
    "fs-mirror",
    "generate-config-out",
    "id",
    "invoke",
    "json-into",
    "junit-xml",
    "lock-timeout",
    "lockfile",
    "module",
    "module-depth",
    "net-mirror",
    "out",
    "parallelism",
    "plan",
    "platform",
    "plugin-dir",
    "replace",
    "state",
    "state-out",
    "target",
    "target-file",
    "test-directory",
    "var",
    "var-file",
];
const HAVE_SUBCOMMANDS: [&str; 5] = ["env", "metadata", "providers", "state", "workspace"];

#[derive(Clone)]
pub struct Invocation {
    /// What comes before the command.
    globals: Vec<String>,
    /// One word or two, such as `state mv`.
    command: String,
    /// Weakest first: the `TF_CLI_ARGS` variables that apply, then the command line.
    groups: Vec<Group>,
}

#[derive(Clone)]
struct Group {
    variable: Option<String>,
    arguments: Vec<Argument>,
}

#[derive(Clone)]
pub struct Argument {
    /// Without dashes. Absent for an operand.
    pub flag: Option<String>,
    pub value: Option<String>,
}

impl Invocation {
    pub fn parse(words: &[String], env: &EngineEnv) -> Result<Self> {
        let start = words.iter().position(|word| !word.starts_with('-')).unwrap_or(words.len());
        let (globals, rest) = words.split_at(start);
        let length = match rest {
            [first, second, ..]
                if HAVE_SUBCOMMANDS.contains(&first.as_str()) && !second.starts_with('-') =>
            {
                2
            }
            _ => rest.len().min(1),
        };
        let mut invocation = Self {
            globals: globals.to_vec(),
            command: rest[..length].join(" "),
            groups: Vec::new(),
        };
        for variable in [
            format!("TF_CLI_ARGS_{}", invocation.command.replace([' ', '-'], "_")),
            "TF_CLI_ARGS".to_owned(),
        ] {
            if let Some(text) = env.get(&variable) {
                let words = shlex::split(&text).with_context(|| {
                    format!("{variable} has an unclosed quote\n  fix: close it")
                })?;
                invocation
                    .groups
                    .push(Group { variable: Some(variable), arguments: read_arguments(&words) });
            }
        }
        invocation
            .groups
            .push(Group { variable: None, arguments: read_arguments(&rest[length..]) });
        Ok(invocation)
    }

    pub fn command(&self) -> &str {
        match self.command.as_str() {
            "env select" => "workspace select",
            other => other,
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        let globals = read_arguments(&self.globals);
        globals
            .iter()
            .chain(self.arguments())
            .any(|argument| argument.flag.as_deref() == Some(flag))
    }

    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.arguments()
            .filter(move |argument| argument.flag.as_deref() == Some(flag))
            .filter_map(|argument| argument.value.as_deref())
    }

    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.arguments()
            .filter(|argument| argument.flag.is_none())
            .filter_map(|argument| argument.value.as_deref())
    }

    pub fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.groups.iter().flat_map(|group| &group.arguments)
    }

    pub fn arguments_mut(&mut self) -> impl Iterator<Item = &mut Argument> {
        self.groups.iter_mut().flat_map(|group| &mut group.arguments)
    }

    /// Puts flags of ours before those on the command line, which so keep the last word.
    pub fn prepend(&mut self, flags: &[String]) {
        if let Some(group) = self.groups.last_mut() {
            group.arguments.splice(..0, read_arguments(flags));
        }
    }

    /// Gives `command` the arguments, each in the place it came from: a variable may hold a secret
    /// that should not show in the process list.
    pub fn apply_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.args(&self.globals).args(self.command.split_whitespace());
        for group in &self.groups {
            let words = group.arguments.iter().map(Argument::word);
            match &group.variable {
                Some(variable) => {
                    let quoted: Vec<_> =
                        words.map(|word| format!("'{}'", word.replace('\'', "'\"'\"'"))).collect();
                    command.env(variable, quoted.join(" "))
                }
                None => command.args(words),
            };
        }
        command
    }

    /// The workspace whose state the command concerns.
    pub fn workspace(&self, env: &EngineEnv) -> String {
        let is_named = matches!(
            self.command(),
            "workspace new" | "workspace delete" | "env new" | "env delete"
        );
        self.operands().next().filter(|_| is_named).map_or_else(|| env.workspace(), str::to_owned)
    }

    /// The saved plan that the command applies.
    pub fn applied_plan(&self) -> Option<&str> {
        self.operands().next().filter(|_| self.command() == "apply")
    }

    /// Whether the module plays no part, as for help.
    pub fn is_only_about_the_engine(&self) -> bool {
        matches!(
            self.command(),
            "" | "help"
                | "login"
                | "logout"
                | "state"
                | "workspace"
                | "metadata"
                | "metadata functions"
        ) || ["help", "h", "version", "v"].iter().any(|flag| self.has(flag))
    }

    pub fn needs_backend(&self) -> bool {
        match self.command() {
            "version" | "validate" | "test" | "get" | "modules" | "providers mirror"
            | "workspace show" => false,
            // A saved plan carries its backend's settings.
            "apply" | "show" => self.operands().next().is_none() && !self.has("plan"),
            _ => true,
        }
    }

    pub fn writes_state(&self) -> bool {
        matches!(
            self.command(),
            "apply"
                | "destroy"
                | "refresh"
                | "import"
                | "taint"
                | "untaint"
                | "force-unlock"
                | "workspace new"
                | "workspace delete"
                | "env new"
                | "env delete"
        ) || (self.command().starts_with("state ")
            && !matches!(
                self.command(),
                "state list" | "state ls" | "state show" | "state pull" | "state identities"
            ))
    }

    /// Whether the outcome compares state with the configuration, so that a missing file can destroy.
    pub fn acts_on_configuration(&self) -> bool {
        matches!(self.command(), "plan" | "apply" | "destroy" | "refresh" | "import")
    }
}

impl Argument {
    pub fn word(&self) -> String {
        match (&self.flag, &self.value) {
            (Some(flag), Some(value)) => format!("-{flag}={value}"),
            (Some(flag), None) if flag.is_empty() => "--".to_owned(),
            (Some(flag), None) => format!("-{flag}"),
            (None, value) => value.clone().unwrap_or_default(),
        }
    }
}

fn read_arguments(words: &[String]) -> Vec<Argument> {
    let mut words = words.iter();
    let mut arguments: Vec<Argument> = Vec::new();
    while let Some(word) = words.next() {
        let flags_have_ended =
            arguments.iter().any(|argument| argument.flag.as_deref() == Some(""));
        let flag = word
            .strip_prefix("--")
            .or_else(|| word.strip_prefix('-'))
            .filter(|_| word != "-" && !flags_have_ended);
        let (flag, value) = match flag.map(|flag| flag.split_once('=').ok_or(flag)) {
            None => (None, Some(word.as_str())),
            Some(Ok((flag, value))) => (Some(flag), Some(value)),
            Some(Err(flag)) if TAKE_A_VALUE.contains(&flag) => {
                (Some(flag), words.next().map(String::as_str))
            }
            Some(Err(flag)) => (Some(flag), None),
        };
        arguments.push(Argument { flag: flag.map(str::to_owned), value: value.map(str::to_owned) });
    }
    arguments
}

#[cfg(test)]
pub fn parse(line: &str) -> Invocation {
    let mut env = EngineEnv::default();
    env.remove("TF_CLI_ARGS");
    Invocation::parse(&shlex::split(line).unwrap(), &env).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flags_value_is_not_an_operand_in_either_spelling() {
        let invocation = parse("apply -var a=b --var-file x.tfvars -auto-approve -var=c=d saved");
        assert_eq!(invocation.values("var").collect::<Vec<_>>(), ["a=b", "c=d"]);
        assert_eq!(invocation.operands().collect::<Vec<_>>(), ["saved"]);
    }

    #[test]
    fn only_commands_that_use_state_need_the_backend() {
        for line in [
            "plan",
            "apply -var a=b",
            "show -json",
            "state list",
            "workspace new x",
            "providers schema -json",
        ] {
            assert!(
                parse(line).needs_backend() && !parse(line).is_only_about_the_engine(),
                "{line}"
            );
        }
        for line in [
            "version",
            "validate",
            "test",
            "metadata functions -json",
            "apply p",
            "show -json p",
            "plan -help",
            "-version",
            "",
        ] {
            assert!(
                !parse(line).needs_backend() || parse(line).is_only_about_the_engine(),
                "{line}"
            );
        }
        assert!(
            parse("state mv a b").writes_state()
                && !parse("state pull").writes_state()
                && !parse("plan").writes_state()
        );
    }

    #[test]
    fn arguments_from_variables_count_and_stay_there() {
        let mut env = EngineEnv::default();
        env.set("TF_CLI_ARGS_state_push", "-var \"secret=it's\"");
        let invocation =
            Invocation::parse(&["state", "push", "-"].map(str::to_owned), &env).unwrap();
        assert_eq!(invocation.values("var").next(), Some("secret=it's"));

        let mut command = Command::new("engine");
        assert_eq!(
            invocation.apply_to(&mut command).get_args().collect::<Vec<_>>(),
            ["state", "push", "-"]
        );
        let passed = command.get_envs().next().unwrap().1.unwrap().to_str().unwrap();
        assert_eq!(shlex::split(passed).unwrap(), ["-var=secret=it's"]);
    }
}
