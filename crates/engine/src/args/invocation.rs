//! One command line, read as the engine will read it and passed on as it was typed.

use super::{EngineCommand, FlagKind, flags};
use crate::EngineEnv;
use std::{path::Path, process::Command};
use tf_base::{Result, problem};

/// The engines add the words in this variable to every command.
const FOR_EVERY_COMMAND: &str = "TF_CLI_ARGS";

#[derive(Clone)]
pub struct Invocation {
    /// The flags that come before the command.
    globals: Vec<Argument>,
    /// The command as it was typed: one word or two, such as `state mv`.
    name: String,
    command: EngineCommand,
    /// Weakest first, which is the order of [`Source`].
    arguments: Vec<Argument>,
    /// The text of each `TF_CLI_ARGS` variable that was read.
    variable_texts: Vec<(Source, String)>,
}

/// Where an argument was given. It is passed on in the same way, because a variable may hold a
/// secret that must not show in the list of processes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// `TF_CLI_ARGS_<command>`.
    CommandVariable,
    /// `TF_CLI_ARGS`.
    GeneralVariable,
    CommandLine,
}

/// A flag with its value, or an operand.
#[derive(Clone)]
pub struct Argument {
    /// Without its dashes. An operand has none.
    pub flag: Option<String>,
    pub value: Option<String>,
    pub kind: FlagKind,
    source: Source,
    has_two_dashes: bool,
    is_value_a_separate_word: bool,
}

impl Invocation {
    /// What the user typed, with what the `TF_CLI_ARGS` variables of `env` add to it.
    pub fn parse(words: &[String], env: &EngineEnv) -> Result<Self> {
        let start = words.iter().position(|word| !word.starts_with('-')).unwrap_or(words.len());
        let (globals, rest) = words.split_at(start);
        let name_length = match rest {
            [] => 0,
            [first, second, ..]
                if EngineCommand::has_subcommands(first) && !second.starts_with('-') =>
            {
                2
            }
            _ => 1,
        };
        let (name, rest) = rest.split_at(name_length);
        let name = name.join(" ");
        let mut invocation = Self {
            globals: read_arguments(EngineCommand::AboutTheEngine, globals, Source::CommandLine),
            command: EngineCommand::named(&name),
            name,
            arguments: Vec::new(),
            variable_texts: Vec::new(),
        };
        invocation.read_variable(Source::CommandVariable, env)?;
        invocation.read_variable(Source::GeneralVariable, env)?;
        Ok(invocation.with_words(rest))
    }

    /// A command of our own choosing. It gets nothing from `TF_CLI_ARGS`, which is not meant for it.
    pub fn internal(command: EngineCommand) -> Self {
        Self {
            globals: Vec::new(),
            name: command.name().to_owned(),
            command,
            arguments: Vec::new(),
            variable_texts: Vec::new(),
        }
    }

    /// Adds what `TF_CLI_ARGS_<command>` holds.
    pub fn with_own_variable(mut self, env: &EngineEnv) -> Result<Self> {
        self.read_variable(Source::CommandVariable, env)?;
        Ok(self)
    }

    /// Adds words to the end of the command line.
    #[must_use]
    pub fn with_words(mut self, words: &[impl AsRef<str>]) -> Self {
        self.add(read_arguments(self.command, words, Source::CommandLine));
        self
    }

    #[must_use]
    pub fn with_file_flag(self, flag: &str, file: &Path) -> Self {
        self.with_words(&[format!("-{flag}={}", file.display())])
    }

    /// Adds those flags of `other` that are wanted.
    #[must_use]
    pub fn with_flags_of(mut self, other: &Self, is_wanted: impl Fn(&Argument) -> bool) -> Self {
        let flags = other.arguments.iter().filter(|argument| argument.flag.is_some());
        self.add(flags.filter(|argument| is_wanted(argument)).cloned().collect());
        self
    }

    /// Puts flags of ours before those on the command line, so that the user's still win.
    pub fn prepend(&mut self, flags: &[String]) {
        let start =
            self.arguments.partition_point(|argument| argument.source < Source::CommandLine);
        self.arguments
            .splice(start..start, read_arguments(self.command, flags, Source::CommandLine));
    }

    /// Puts flags of ours before all of the user's, those in `TF_CLI_ARGS` variables too.
    pub fn prepend_to_all(&mut self, flags: &[String]) {
        self.arguments.splice(..0, read_arguments(self.command, flags, Source::CommandVariable));
    }

    pub fn remove_flag(&mut self, flag: &str) {
        self.arguments.retain(|argument| !argument.is_flag(flag));
    }

    pub fn command(&self) -> EngineCommand {
        self.command
    }

    /// The command as it was typed.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has(&self, flag: &str) -> bool {
        self.globals.iter().chain(&self.arguments).any(|argument| argument.is_flag(flag))
    }

    /// Whether a flag that needs no value is given, and not as `-flag=false`.
    pub fn is_on(&self, flag: &str) -> bool {
        let last = self.arguments.iter().rfind(|argument| argument.is_flag(flag));
        last.is_some_and(|last| {
            !matches!(last.value.as_deref(), Some("false" | "False" | "FALSE" | "f" | "F" | "0"))
        })
    }

    /// The values of a flag, weakest first.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let flags = self.arguments.iter().filter(move |argument| argument.is_flag(flag));
        flags.filter_map(|argument| argument.value.as_deref())
    }

    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let operands = self.arguments.iter().filter(|argument| argument.flag.is_none());
        operands.filter_map(|argument| argument.value.as_deref())
    }

    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    pub fn arguments_mut(&mut self) -> &mut [Argument] {
        &mut self.arguments
    }

    /// Gives `process` the arguments, each in the place where it was given.
    pub fn apply_to(&self, process: &mut Command) {
        process.args(self.command_line(Argument::words));
        self.apply_variables_to(process);
    }

    /// Gives `process` only those that are in [`Self::variables`].
    pub fn apply_variables_to(&self, process: &mut Command) {
        for (name, value) in self.variables() {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
    }

    /// The two `TF_CLI_ARGS` variables that the command reads, each with its value if it needs one.
    pub fn variables(&self) -> [(String, Option<String>); 2] {
        [Source::CommandVariable, Source::GeneralVariable]
            .map(|source| (self.variable_name(source), self.variable_text(source)))
    }

    /// The words of the command line, with each argument spelled by `spell`.
    pub fn command_line(&self, spell: impl Fn(&Argument) -> Vec<String>) -> Vec<String> {
        let mut words: Vec<_> = self.globals.iter().flat_map(&spell).collect();
        words.extend(self.name.split_whitespace().map(str::to_owned));
        words.extend(self.given_in(Source::CommandLine).flat_map(&spell));
        words
    }

    /// The workspace whose state the command concerns.
    pub fn workspace(&self, env: &EngineEnv) -> String {
        match (self.command, self.operands().next()) {
            (EngineCommand::WorkspaceNew | EngineCommand::WorkspaceDelete, Some(name)) => {
                name.to_owned()
            }
            _ => env.workspace(),
        }
    }

    /// The saved plan that the command applies.
    pub fn applied_plan(&self) -> Option<&str> {
        if self.command == EngineCommand::Apply { self.operands().next() } else { None }
    }

    /// Whether the command sends the configuration to HCP Terraform, if the workspace runs remotely.
    pub fn may_start_remote_run(&self) -> bool {
        use EngineCommand::*;
        matches!(self.command, Plan | Apply | Destroy | Refresh | Query | Unknown)
            && self.applied_plan().is_none()
    }

    /// The file in which the command saves a plan.
    pub fn saved_plan(&self) -> Option<&str> {
        if self.command == EngineCommand::Plan { self.values("out").last() } else { None }
    }

    /// Whether the engine may ask for the value of a variable that has none.
    pub fn may_ask_for_variables(&self) -> bool {
        self.command.acts_on_configuration()
            && self.applied_plan().is_none()
            && self.values("input").last() != Some("false")
    }

    /// Whether the module plays no part, as for help.
    pub fn is_only_about_the_engine(&self) -> bool {
        // The engines look for these among all words, even where an operand should stand.
        let asks_about_the_engine = |word: &String| {
            matches!(word.as_str(), "-h" | "-help" | "--help" | "-v" | "-version" | "--version")
        };
        let words = self.command_line(Argument::words);
        self.command == EngineCommand::AboutTheEngine
            || ["help", "h", "version", "v"].iter().any(|flag| self.has(flag))
            || words.iter().take_while(|word| *word != "--").any(asks_about_the_engine)
    }

    pub fn needs_backend(&self) -> bool {
        match self.command {
            // A saved plan carries its backend's settings.
            EngineCommand::Apply | EngineCommand::Show => {
                self.operands().next().is_none() && !self.has("plan")
            }
            other => other.uses_backend(),
        }
    }

    fn given_in(&self, source: Source) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(move |argument| argument.source == source)
    }

    fn add(&mut self, arguments: Vec<Argument>) {
        self.arguments.extend(arguments);
        self.arguments.sort_by_key(|argument| argument.source);
    }

    fn variable_name(&self, source: Source) -> String {
        if source == Source::GeneralVariable {
            return FOR_EVERY_COMMAND.to_owned();
        }
        format!("{FOR_EVERY_COMMAND}_{}", self.name.replace([' ', '-'], "_"))
    }

    fn variable_text(&self, source: Source) -> Option<String> {
        let words: Vec<_> = self.given_in(source).flat_map(Argument::words).collect();
        if words.is_empty() {
            return None;
        }
        // The engines split these almost as a shell would. Text that we have not changed is passed
        // on as it is, so that the small differences do not matter.
        for (given_in, text) in &self.variable_texts {
            if *given_in == source && shlex::split(text).as_ref() == Some(&words) {
                return Some(text.clone());
            }
        }
        // They know fewer ways to quote than `shlex` uses.
        let quoted = words.iter().map(|word| format!("'{}'", word.replace('\'', "'\"'\"'")));
        Some(quoted.collect::<Vec<_>>().join(" "))
    }

    fn read_variable(&mut self, source: Source, env: &EngineEnv) -> Result<()> {
        let variable = self.variable_name(source);
        let Some(text) = env.get(&variable) else { return Ok(()) };
        let Some(words) = shlex::split(&text) else {
            return Err(problem!("{variable} has an unclosed quote").fix("close it"));
        };
        self.add(read_arguments(self.command, &words, source));
        self.variable_texts.push((source, text));
        Ok(())
    }
}

impl Argument {
    pub fn is_flag(&self, name: &str) -> bool {
        self.flag.as_deref() == Some(name)
    }

    /// The path of the file that the engine reads for this argument, if it names one.
    pub fn input_file(&mut self) -> Option<&mut String> {
        let value = self.value.as_mut().filter(|value| !value.is_empty() && *value != "-")?;
        match self.kind {
            FlagKind::InputFile => Some(value),
            FlagKind::SettingOrFile if !value.contains('=') => Some(value),
            _ => None,
        }
    }

    /// Whether it is `-var` or `-var-file`.
    pub fn sets_variables(&self) -> bool {
        self.flag.as_deref().is_some_and(flags::sets_variables)
    }

    /// Whether it comes from one of the `TF_CLI_ARGS` variables.
    pub fn is_from_variable(&self) -> bool {
        self.source != Source::CommandLine
    }

    /// Whether it comes from `TF_CLI_ARGS`, and `command` has such a flag.
    pub fn is_general_flag_for(&self, command: EngineCommand) -> bool {
        self.source == Source::GeneralVariable
            && self.flag.as_deref().is_some_and(|flag| command.flag(flag).is_some())
    }

    /// The argument as it was typed.
    pub fn words(&self) -> Vec<String> {
        let dashes = if self.has_two_dashes { "--" } else { "-" };
        match (&self.flag, &self.value) {
            (Some(flag), Some(value)) if self.is_value_a_separate_word => {
                vec![format!("{dashes}{flag}"), value.clone()]
            }
            (Some(flag), Some(value)) => vec![format!("{dashes}{flag}={value}")],
            (Some(flag), None) => vec![format!("{dashes}{flag}")],
            (None, value) => Vec::from_iter(value.clone()),
        }
    }
}

/// Reads words as Go's flag parser does: flags end at `--` or at the first operand.
fn read_arguments(
    command: EngineCommand,
    words: &[impl AsRef<str>],
    source: Source,
) -> Vec<Argument> {
    let mut words = words.iter().map(AsRef::as_ref);
    let mut arguments = Vec::new();
    let mut have_flags_ended = false;
    while let Some(word) = words.next() {
        let mut argument = Argument {
            flag: None,
            value: Some(word.to_owned()),
            kind: FlagKind::Text,
            source,
            has_two_dashes: word.starts_with("--"),
            is_value_a_separate_word: false,
        };
        let looks_like_flag = word.starts_with('-') && word != "-";
        // The engine refuses a `-var` that comes after an operand, but its value is a secret all the same.
        let name = word.trim_start_matches('-').split('=').next().unwrap_or("");
        let may_hold_secret = matches!(name, "var" | "backend-config");
        if !looks_like_flag || (have_flags_ended && !may_hold_secret) {
            have_flags_ended = true;
            // The engines still take a flag such as `-no-color` here, so that is no file's name.
            if !looks_like_flag {
                argument.kind = command.operand_kind();
            }
            arguments.push(argument);
            continue;
        }
        have_flags_ended |= word == "--";
        let written = &word[if argument.has_two_dashes { 2 } else { 1 }..];
        let (name, mut value) = match written.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (written, None),
        };
        argument.kind = command.flag_or_guess(name);
        if value.is_none() && argument.kind != FlagKind::Switch {
            value = words.next();
            argument.is_value_a_separate_word = true;
        }
        argument.flag = Some(name.to_owned());
        argument.value = value.map(str::to_owned);
        arguments.push(argument);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_with(line: &str, variables: &[(&str, &str)]) -> Invocation {
        let mut env = EngineEnv::hermetic(&[]);
        variables.iter().for_each(|(name, value)| env.set(name, value));
        Invocation::parse(&shlex::split(line).unwrap(), &env).unwrap()
    }

    fn parse(line: &str) -> Invocation {
        parse_with(line, &[])
    }

    /// The command line, and the words of each variable that is set.
    fn passed_on(invocation: &Invocation) -> String {
        let mut process = Command::new("engine");
        invocation.apply_to(&mut process);
        let mut words: Vec<_> = process.get_args().map(|word| word.display().to_string()).collect();
        for (name, value) in process.get_envs() {
            if let Some(value) = value {
                let value = shlex::split(value.to_str().unwrap()).unwrap();
                words.push(format!("{}={value:?}", name.display()));
            }
        }
        words.join(" ")
    }

    #[test]
    fn a_flags_value_is_not_an_operand_in_either_spelling() {
        let invocation = parse("apply -var a=b --var-file x.tfvars -auto-approve -var=c=d saved");
        assert_eq!(invocation.values("var").collect::<Vec<_>>(), ["a=b", "c=d"]);
        assert_eq!(invocation.operands().collect::<Vec<_>>(), ["saved"]);
    }

    #[test]
    fn the_same_flag_may_take_a_value_in_one_command_and_none_in_another() {
        assert!(
            parse("show -state -json").has("json")
                && parse("console -plan -no-color").has("no-color")
        );
        assert_eq!(parse("output -state -json").values("state").next(), Some("-json"));
    }

    #[test]
    fn words_are_passed_on_as_typed() {
        for line in [
            "import a.b --k3y",
            "import -- a.b -var x",
            "-no-color plan --var a=b -var=c=d --lock=false -out",
            "state ls -id -",
            "future --unknown value",
        ] {
            assert_eq!(passed_on(&parse(line)), line);
        }
    }

    #[test]
    fn only_commands_that_use_state_need_the_backend() {
        let needs_backend =
            |line| parse(line).needs_backend() && !parse(line).is_only_about_the_engine();
        for line in [
            "plan",
            "apply -var a=b",
            "show -json",
            "state list",
            "workspace new x",
            "providers schema -json",
        ] {
            assert!(needs_backend(line), "{line}");
        }
        for line in [
            "version",
            "validate",
            "test",
            "metadata functions -json",
            "apply p",
            "show -json p",
            "plan -help",
            "import a.b -help",
            "-version",
            "",
        ] {
            assert!(!needs_backend(line), "{line}");
        }
        let writes_state = |line| parse(line).command().writes_state();
        assert!(writes_state("state mv a b") && writes_state("state future"));
        assert!(!writes_state("state pull") && !writes_state("plan"));
    }

    #[test]
    fn arguments_from_variables_count_and_stay_there() {
        let invocation =
            parse_with("state push -", &[("TF_CLI_ARGS_state_push", "-var \"a=it's\"")]);
        assert_eq!(invocation.values("var").next(), Some("a=it's"));
        assert_eq!(
            passed_on(&invocation),
            r#"state push - TF_CLI_ARGS_state_push=["-var", "a=it's"]"#
        );
    }

    #[test]
    fn a_step_of_ours_takes_only_the_flags_that_it_asks_for() {
        let variables =
            [("TF_CLI_ARGS", "-parallelism=2 -lock=false"), ("TF_CLI_ARGS_plan", "-var=a=1")];
        let plan = parse_with("plan -var b=2 -lock=true", &variables);
        let init = Invocation::internal(EngineCommand::Init).with_flags_of(&plan, |argument| {
            argument.sets_variables() || argument.is_general_flag_for(EngineCommand::Init)
        });
        assert_eq!(
            passed_on(&init),
            r#"init -var b=2 TF_CLI_ARGS=["-lock=false"] TF_CLI_ARGS_init=["-var=a=1"]"#
        );
    }
}
