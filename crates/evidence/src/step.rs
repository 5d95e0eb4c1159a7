//! The envelope and the logs of one start of the engine.

use crate::{
    Evidence,
    format::{Envelope, Log},
};
use tf_base::{Result, files};
use tf_deploy::RecordedStep;
use tf_engine::Argument;
use tf_secrets::Secrets;

impl Evidence<'_> {
    /// Gives the envelope's name.
    pub(crate) fn write_step(
        &self,
        number: usize,
        step: &RecordedStep,
        secrets: &Secrets,
    ) -> Result<String> {
        let arguments = step.invocation.command_line(|argument| vec![without_value(argument)]);
        let mut stem = format!("{number:02}_{}", name_of_step(&arguments));
        if let Some(driver) = step.driver {
            stem = format!("{driver}_{}", name_of_step(&arguments));
            if self.dir.join(format!("{stem}.json")).exists() {
                stem += &format!(".{number:02}");
            }
        }
        let write_log = |stream: &str, text: Option<&String>, has_values: bool| -> Result<Log> {
            Ok(match text {
                None => Log::Withheld("the step talked to a terminal"),
                Some(_) if !secrets.is_complete() => {
                    Log::Withheld("a secret that it may hold could not be worked out")
                }
                Some(_) if has_values => Log::Withheld("the step prints values unmasked"),
                Some(text) => {
                    let file = format!("{stem}.{stream}.txt");
                    files::write(&self.dir.join(&file), secrets.mask(text).as_bytes(), false)?;
                    Log::File(file)
                }
            })
        };
        let printed = step.printed.as_ref();
        let envelope = Envelope {
            arguments: arguments.iter().map(|word| secrets.mask(word)).collect(),
            started: step.started.to_string(),
            seconds: step.duration.as_secs_f64(),
            exit_code: step.code,
            stdout: write_log(
                "stdout",
                printed.map(|printed| &printed.stdout),
                step.prints_values(),
            )?,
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
