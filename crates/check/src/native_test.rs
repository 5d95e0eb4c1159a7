//! The engine's own test framework, reported as JUnit.

use crate::source_paths::{SourcePaths, explain_missing_file};
use serde::Deserialize;
use std::io::{self, Write};
use tf_address::path;
use tf_base::{
    Lines, Problem, Result,
    console::{self, Stream},
    problem,
};
use tf_config::{DiskTree, Loader, file_names};
use tf_deploy::{Deployment, Mode, Purpose, Root, Streams, test_outputs_dir};
use tf_engine::{Invocation, TestReport};
use tf_protocol::RootRequest;
use tf_stage::Captured;
use tf_workspace::Launch;

#[derive(Deserialize)]
pub struct Request {
    #[serde(flatten)]
    root: RootRequest,
    /// Empty for the usual test files.
    test_directory: String,
}

pub fn run(launch: &Launch, Request { root: request, test_directory }: Request) -> Result<i32> {
    let label = request.root.label.clone();
    let mut has_reported = false;
    let outcome = Root::open(launch, request, Purpose::Check).and_then(|root| {
        let mut test =
            Invocation::parse(&["test", "-json", "-no-color"].map(str::to_owned), &root.env)?;
        if !test_directory.is_empty() {
            test = test.with_words(&[format!("-test-directory={test_directory}")]);
        }
        tf_terragrunt::target_of(root).deploy(Mode::Command, test.clone(), |deployment| {
            let filters = filters(
                deployment,
                &test.clone().with_words(&launch.arguments),
                !test_directory.is_empty(),
            )?;
            let code =
                run_engine(deployment, &test.with_words(&filters).with_words(&launch.arguments))?;
            has_reported = true;
            Ok(code)
        })
    });
    if !has_reported && let Err(problem) = &outcome {
        let mut report = TestReport::new(label.as_str(), &str::to_owned);
        report.fail(&problem.to_string());
        save(&report)?;
    }
    outcome
}

/// The `-filter` flags for `--test_filter`. The engines would pass when there is nothing to run.
fn filters(
    deployment: &Deployment,
    test: &Invocation,
    is_for_one_directory: bool,
) -> Result<Vec<String>> {
    let manifest = &deployment.root.manifest;
    let written = test.values("test-directory").last().unwrap_or("tests");
    let dir = path::join("", written).unwrap_or_default();
    // The engines always add the files beside the module, which another target runs.
    let dirs = if is_for_one_directory { vec![dir.as_str()] } else { vec!["", &dir] };
    let files = file_names::tests_in(
        manifest.engine,
        &DiskTree(deployment.stage.work_dir.clone()),
        "",
        dirs,
    )?;
    if files.is_empty() {
        return Err(problem!("{} has no test files", manifest.label).fix(format!(
            "add them to its data, as in data = glob([\"*.tftest.hcl\", \"{dir}/**\"])"
        )));
    }
    if !["", "tests"].contains(&&*dir) && !manifest.test_directories.contains(&dir) {
        let tests = Loader::new(manifest.engine, DiskTree(deployment.stage.work_dir.clone()))
            .tests("", std::slice::from_ref(&dir));
        let prefix = format!("test.{}.", dir.replace('/', "."));
        if let Some(call) = tests
            .calls
            .iter()
            .find(|call| call.name.starts_with(&prefix) && !manifest.calls.contains_key(&call.name))
        {
            return Err(problem!(
                "a test in {dir} calls the module {}, which is not installed",
                call.source.text()
            )
            .fix(format!("add {dir:?} to the test_directories of {}", manifest.label)));
        }
    }
    let wanted = std::env::var("TESTBRIDGE_TEST_ONLY").unwrap_or_default();
    let mut flags = Vec::new();
    for part in wanted.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let is_named = |file: &&String| {
            let name = path::split(file).1;
            let stem = name.rsplitn(3, '.').last().unwrap_or(name);
            [file.as_str(), &path::child(&manifest.root, file), name, stem].contains(&part)
        };
        let named: Vec<_> =
            files.iter().filter(is_named).map(|file| format!("-filter={file}")).collect();
        if named.is_empty() {
            return Err(problem!("--test_filter={part} names no test file")
                .fix(format!("choose among {}", files.join(", "))));
        }
        flags.extend(named);
    }
    if flags.is_empty() && is_for_one_directory && !test.has("filter") {
        flags.extend(files.iter().map(|file| format!("-filter={file}")));
    }
    flags.sort();
    flags.dedup();
    Ok(flags)
}

fn run_engine(deployment: &mut Deployment, test: &Invocation) -> Result<i32> {
    let paths = SourcePaths::of(deployment);
    let rename = |file: &str| paths.rename(file);
    let mut report = TestReport::new(deployment.root.label.as_str(), &rename);
    let mut events_file =
        test_outputs_dir().map(|dir| fs_err::File::create(dir.join("events.jsonl"))).transpose()?;
    let mut events_written = Ok(());
    let events = Lines::to(|text: &str| {
        if let (Some(file), Ok(())) = (&mut events_file, &events_written) {
            events_written = file.write_all(text.as_bytes());
        }
        for line in text.lines() {
            console::write(Stream::Stdout, &(report.feed(&paths.without_stage(line)) + "\n"));
        }
        // Bazel kills a test soon after its timeout, and should still find a report. If this fails,
        // so does the last save below.
        let _ = save(&report);
    });
    let Captured { code, stdout, .. } = deployment.run(test, Streams::to(events, io::stderr()))?;
    events_written?;
    if code != 0 {
        explain_missing_file(&stdout);
    }

    if let Some(reason) = report.finish(code, deployment.is_interrupted()) {
        console::error(&Problem::new(reason));
    }
    save(&report)?;
    Ok(if code == 0 && !report.has_passed() { 1 } else { code })
}

/// Writes the report where Bazel looks for it.
pub fn save(report: &TestReport) -> Result<()> {
    if let Some(file) = std::env::var_os("XML_OUTPUT_FILE") {
        fs_err::write(file, report.to_xml()?)?;
    }
    Ok(())
}
