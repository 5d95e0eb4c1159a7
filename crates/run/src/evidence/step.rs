//! The envelope and the logs of one start of the engine.

use super::Evidence;
use crate::secrets::Redactor;
use anyhow::Result;
use serde_json::{Map, Value, json};
use tf_engine::{Step, files};

impl Evidence {
    pub(super) fn write_step(
        &self,
        stem: &str,
        step: &Step,
        redactor: &Redactor,
        knows_all: bool,
    ) -> Result<()> {
        let words: Vec<_> = step.arguments.iter().map(String::as_str).collect();
        let prints_values =
            matches!(
                words[..],
                ["output" | "console" | "show", ..] | ["state", "pull" | "show", ..]
            ) || ["json", "show-sensitive"].iter().any(|flag| self.invocation.has(flag));
        let mut streams = Map::new();
        for (index, stream) in ["stdout", "stderr"].into_iter().enumerate() {
            let withheld = |why| json!({ "withheld": why });
            let entry = match &step.said {
                None => withheld("the step talked to a terminal"),
                Some(_) if !knows_all => withheld("a file that may hold secrets cannot be read"),
                Some(_) if prints_values && stream == "stdout" => {
                    withheld("the step prints values unmasked")
                }
                Some(said) => {
                    let file = format!("{stem}.{stream}.txt");
                    files::write(
                        &self.dir.join(&file),
                        redactor.redact(&said[index]).as_bytes(),
                        false,
                    )?;
                    json!({ "file": file })
                }
            };
            streams.insert(stream.to_owned(), entry);
        }
        self.write(&format!("{stem}.json"), json!({
            "arguments": words.iter().map(|word| redactor.redact(&without_value(word))).collect::<Value>(),
            "started": step.started.to_string(),
            "seconds": step.duration.as_secs_f64(),
            "exit_code": step.code,
            "stdout": streams["stdout"],
            "stderr": streams["stderr"],
        }))
    }
}

/// Leaves only the name of a variable or a backend setting that a flag sets.
fn without_value(word: &str) -> String {
    match word.splitn(3, '=').collect::<Vec<_>>()[..] {
        [flag @ ("-var" | "-backend-config"), name, _] => format!("{flag}={name}=(withheld)"),
        _ => word.to_owned(),
    }
}
