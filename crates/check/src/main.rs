//! The checks: validate, format, native tests, plan tests and lock drift. Each runs as a Bazel test,
//! and the first two also as an aspect's action.

mod check;
mod drift;
mod format;
mod native_test;
mod paths;
mod plan;
mod summary;

use anyhow::{Context, Result};
use check::Check;
use serde::Deserialize;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};
use tf_engine::{Launch, Runfiles, files};
use tf_manifest::{Environment, Subject};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Validate { subject: Subject, environment: Environment },
    Test { subject: Subject, environment: Environment },
    Plan { subject: Subject, environment: Environment, options: plan::Options },
    Format(format::Request),
    Lock(drift::Request),
}

fn main() {
    tf_engine::report::main(|| {
        let launch = Launch::find();
        match (launch, &std::env::args_os().collect::<Vec<_>>()[..]) {
            (Err(_), [_, marker, inputs]) => run_action(marker.as_ref(), inputs.as_ref()),
            (launch, _) => run_test(&launch?),
        }
    })
}

fn run_test(launch: &Launch) -> Result<i32> {
    let runfiles = &launch.runfiles;
    let code = match launch.request()? {
        Request::Test { subject, environment } => {
            return native_test::run(runfiles, subject, environment, &launch.arguments);
        }
        Request::Validate { subject, environment } => {
            Check::new(runfiles, subject, environment)?.validate(false)
        }
        Request::Plan { subject, environment, options } => {
            plan::run(&Check::new(runfiles, subject, environment)?, launch, options)
        }
        Request::Format(request) => format::run(runfiles, &request),
        Request::Lock(request) => drift::run(runfiles, &request),
    }?;
    // Bazel would write the report in an action of its own, which a cache often misses. After a
    // failure that is welcome, because its report includes the log.
    if code == 0 {
        native_test::save(&tf_junit::Report::passed(
            &std::env::var("TEST_TARGET").unwrap_or_default(),
        ))?;
    }
    Ok(code)
}

/// An action is silent unless it fails. `inputs` holds the request, and then a key and a path a line.
fn run_action(marker: &Path, inputs: &Path) -> Result<i32> {
    let text = fs_err::read_to_string(inputs)?;
    let (request, paths) = text.split_once('\n').context("the action has no request")?;
    let mut found = HashMap::new();
    for line in paths.lines() {
        let (key, path): (String, PathBuf) = serde_json::from_str(line)?;
        found.insert(key, std::path::absolute(path)?);
    }
    let runfiles = Runfiles::from_paths(found);
    let code = match serde_json::from_str(request)? {
        Request::Validate { subject, environment } => {
            Check::new(&runfiles, subject, environment)?.validate(true)?
        }
        Request::Format(request) => format::run(&runfiles, &request)?,
        _ => anyhow::bail!("this check runs only as a test"),
    };
    if code == 0 {
        files::write(marker, std::io::empty(), false)?;
    }
    Ok(code)
}
