//! Has `tf-fetch` read an OCI mirror, since the engine cannot lock from one and we have no HTTP client.

use serde::Deserialize;
use serde_json::json;
use std::{path::Path, process::Command};
use tf_base::{
    Problem, Result, files, problem, text,
    timed::{self, TRANSFER_LIMIT},
};
use tf_protocol::oci::{Answer, Question};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Done(Result<Option<Answer>>),
    Error(String),
}

pub fn ask(helper: &Path, question: &Question) -> Result<Option<Answer>> {
    let dir = tempfile::tempdir()?;
    let scratch = dir.path().join("scratch");
    fs_err::create_dir(&scratch)?;
    let step = json!({"downloaded": {}, "notes": dir.path().join("notes"), "request": question});
    files::write_json(&scratch.join("step.json"), &step)?;

    let mut command = Command::new(helper);
    command.arg("oci-provider").arg(&scratch);
    let output = timed::foreground_output_within(&mut command, TRANSFER_LIMIT)?
        .ok_or_else(|| problem!("the download did not end in {TRANSFER_LIMIT:?}"))?;
    if !output.status.success() {
        return Err(problem!("tf-fetch failed: {}", text::decode(&output.stderr)));
    }
    match files::read_json(&scratch.join("reply.json"))? {
        Reply::Done(answer) => answer,
        Reply::Error(message) => Err(Problem::new(message)),
    }
}
