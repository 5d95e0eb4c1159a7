//! The envelope and the logs of one start of the engine.

use super::{
    Evidence,
    format::{Envelope, Log},
};
use crate::{Redactor, recorder::RecordedStep};
use tf_base::{Result, files};
use tf_engine::Argument;

impl Evidence<'_> {
    /// Gives the envelope's name.
    pub(super) fn write_step(
        &self,
        number: usize,
        step: &RecordedStep,
        redactor: &Redactor,
        knows_all_secrets: bool,
    ) -> Result<String> {
        let arguments = step.invocation.command_line(|argument| vec![without_value(argument)]);
        let mut stem = format!("{number:02}_{}", name_of_step(&arguments));
        if step.is_terragrunts {
            stem = format!("terragrunt_{}", name_of_step(&arguments));
            if self.dir.join(format!("{stem}.json")).exists() {
                stem += &format!(".{number:02}");
            }
        }
        let prints_values = step.invocation.command().prints_values()
            || self.invocation.has("json")
            || self.invocation.has("show-sensitive");
        let write_log = |stream: &str, text: Option<&String>, has_values: bool| -> Result<Log> {
            Ok(match text {
                None => Log::Withheld("the step talked to a terminal"),
                Some(_) if !knows_all_secrets => {
                    Log::Withheld("a secret that it may hold could not be worked out")
                }
                Some(_) if has_values => Log::Withheld("the step prints values unmasked"),
                Some(text) => {
                    let file = format!("{stem}.{stream}.txt");
                    files::write(&self.dir.join(&file), redactor.redact(text).as_bytes(), false)?;
                    Log::File(file)
                }
            })
        };
        let printed = step.printed.as_ref();
        let envelope = Envelope {
            arguments: arguments.iter().map(|word| redactor.redact(word)).collect(),
            started: step.started.to_string(),
            seconds: step.duration.as_secs_f64(),
            exit_code: step.code,
            stdout: write_log("stdout", printed.map(|printed| &printed.stdout), prints_values)?,
            stderr: write_log("stderr", printed.map(|printed| &printed.stderr), false)?,
        };
        let name = format!("{stem}.json");
        self.write(&name, &envelope)?;
        Ok(name)
    }
}

/// The first word, if it is fit for a file's name.
fn name_of_step(arguments: &[String]) -> &str {
    match arguments.first() {
        Some(word) if word.chars().all(|c| c.is_ascii_lowercase() || c == '-') => {
            word.trim_matches('-')
        }
        _ => "other",
    }
}

/// The argument as one word. Of a variable or a backend setting, only the name is left.
fn without_value(argument: &Argument) -> String {
    let (Some(flag), Some(value)) = (&argument.flag, &argument.value) else {
        return argument.words().concat();
    };
    match value.split_once('=') {
        Some((name, _)) if flag == "var" || flag == "backend-config" => {
            format!("-{flag}={name}=(withheld)")
        }
        _ => format!("-{flag}={value}"),
    }
}
