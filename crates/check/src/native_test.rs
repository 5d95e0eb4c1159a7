//! The engine's own test framework, reported as JUnit.

use crate::{
    check::{Check, explain_missing_file, outputs_dir, print},
    paths::Paths,
};
use anyhow::{Result, bail, ensure};
use std::{
    io::{self, Write},
    process::Stdio,
};
use tf_address::path;
use tf_config::DiskTree;
use tf_engine::{Captured, Lines, Purpose, Runfiles, Session};
use tf_junit::Report;
use tf_manifest::{Environment, Subject};

pub fn run(
    runfiles: &Runfiles,
    subject: Subject,
    environment: Environment,
    arguments: &[String],
) -> Result<i32> {
    let label = subject.label.clone();
    let mut has_reported = false;
    let outcome = Check::new(runfiles, subject, environment).and_then(|check| {
        check.in_stage(Purpose::Check, |session, paths| {
            let filters = filters(&check, session, arguments)?;
            let code = run_engine(&check.label, session, paths, &[&filters, arguments].concat())?;
            has_reported = true;
            Ok(code)
        })
    });
    if let (Err(error), false) = (&outcome, has_reported) {
        let mut report = Report::new(&label, &str::to_owned);
        report.fail(&format!("{error:#}"));
        save(&report)?;
    }
    outcome
}

/// The `-filter` flags for `--test_filter`. The engines pass when there is nothing to run.
fn filters(check: &Check, session: &Session, arguments: &[String]) -> Result<Vec<String>> {
    let manifest = &check.manifest;
    let files =
        tf_config::files::tests(manifest.engine, &DiskTree(session.stage.root.clone()), "")?;
    let looks_elsewhere = arguments
        .iter()
        .any(|argument| argument.trim_start_matches('-').starts_with("test-directory"));
    ensure!(
        looks_elsewhere || !files.is_empty(),
        "{} has no test files\n  fix: add them to its data, as in data = glob([\"*.tftest.hcl\", \"tests/**\"])",
        manifest.label
    );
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
            bail!(
                "--test_filter={part} names no test file\n  fix: choose among {}",
                files.join(", ")
            );
        }
        flags.extend(named);
    }
    flags.sort();
    flags.dedup();
    Ok(flags)
}

fn run_engine(
    label: &str,
    session: &mut Session,
    paths: &Paths,
    arguments: &[String],
) -> Result<i32> {
    let mut command = session.command();
    command.args(["test", "-json", "-no-color"]).args(arguments).stdin(Stdio::null());
    let rename = |file: &str| paths.rename(file);
    let mut report = Report::new(label, &rename);
    let mut kept =
        outputs_dir().map(|dir| fs_err::File::create(dir.join("events.jsonl"))).transpose()?;
    let mut keeping = Ok(());
    let mut events = Lines::to(|text: &str| {
        if let (Some(file), Ok(())) = (&mut kept, &keeping) {
            keeping = file.write_all(text.as_bytes());
        }
        for line in text.lines() {
            print(&(report.feed(&paths.without_stage(line)) + "\n"));
        }
        // Bazel kills a test soon after its timeout, and should still find a report.
        let _ = save(&report);
    });
    let Captured { code, stdout, .. } =
        session.driver.relay(&mut command, &mut events, &mut io::stderr())?;
    drop(events);
    keeping?;
    if code != 0 {
        explain_missing_file(&stdout);
    }

    if let Some(reason) = report.finish(code, session.driver.is_interrupted()) {
        tf_engine::report::print(format_args!("error: {reason}"));
    }
    save(&report)?;
    Ok(if code == 0 { i32::from(!report.has_passed()) } else { code })
}

pub fn save(report: &Report) -> io::Result<()> {
    std::env::var_os("XML_OUTPUT_FILE").map_or(Ok(()), |file| fs_err::write(file, report.to_xml()))
}
