//! The checks: validate, format, native tests, plan tests, lock drift, and other programs on a staged
//! module. Each runs as a Bazel test, and the first two also as an aspect's action. A policy runs as a
//! plan check.

mod docs;
mod drift;
mod format;
mod lint;
mod native_test;
mod plan;
mod policy;
mod saved_schema;
mod source_paths;
mod staged;
mod validate;

use serde::Deserialize;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};
use tf_base::{Result, console, files, problem};
use tf_engine::TestReport;
use tf_protocol::RootRequest;
use tf_workspace::{Launch, Runfiles};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Validate(RootRequest),
    Test(native_test::Request),
    Plan(plan::Request),
    Format(format::Request),
    FormatUnit(format::UnitRequest),
    Lock(drift::Request),
    Policy(policy::Request),
    Lint(lint::Request),
    Docs(docs::Request),
    Program(staged::ProgramRequest),
}

fn main() {
    tf_deploy::serve_as_relay_if_asked();
    tf_terragrunt::serve_terragrunt_if_asked();
    console::main(|| {
        let launch = Launch::find();
        match (launch, &std::env::args_os().collect::<Vec<_>>()[..]) {
            (Err(_), [_, marker, inputs]) => run_action(marker.as_ref(), inputs.as_ref()),
            (Err(_), [_, job, output, provider]) if job == "schema" => {
                saved_schema::save(output.as_ref(), provider.as_ref())
            }
            (launch, _) => run_test(&launch?),
        }
    })
}

fn run_test(launch: &Launch) -> Result<i32> {
    let runfiles = &launch.runfiles;
    let code = match launch.request()? {
        Request::Test(request) => return native_test::run(launch, request),
        Request::Policy(request) => return policy::run(launch, &request),
        Request::Lint(request) => return lint::run(launch, &request),
        // The program may write a report of its own.
        Request::Program(request) => return staged::run_program(launch, &request),
        Request::Docs(request) => docs::run(launch, &request),
        Request::Validate(request) => validate::run(launch, request, false),
        Request::Plan(request) => plan::run(launch, request),
        Request::Format(request) => format::run(runfiles, &request),
        Request::FormatUnit(request) => format::run_on_unit(runfiles, &request),
        Request::Lock(request) => drift::run(runfiles, &request),
    }?;
    // Bazel would write the report in an action of its own, which a cache often misses. After a
    // failure that is welcome, because its report includes the log.
    if code == 0 {
        native_test::save(&TestReport::passed(&std::env::var("TEST_TARGET").unwrap_or_default()))?;
    }
    Ok(code)
}

/// An action is silent unless it fails. `inputs` holds the request, and then a key and a path a line.
fn run_action(marker: &Path, inputs: &Path) -> Result<i32> {
    let text = fs_err::read_to_string(inputs)?;
    let (request, paths) =
        text.split_once('\n').ok_or_else(|| problem!("the action has no request"))?;
    let mut found = HashMap::new();
    for line in paths.lines() {
        let (key, path): (String, PathBuf) = serde_json::from_str(line)?;
        found.insert(key, std::path::absolute(path)?);
    }
    let launch = Launch::of_action(Runfiles::from_paths(found))?;
    let code = match serde_json::from_str(request)? {
        Request::Validate(request) => validate::run(&launch, request, true)?,
        Request::Format(request) => format::run(&launch.runfiles, &request)?,
        _ => return Err(problem!("this check runs only as a test")),
    };
    if code == 0 {
        files::write(marker, std::io::empty(), false)?;
    }
    Ok(code)
}
