//! Terragrunt, when people run it themselves, copies BUILD files along with the rest. Bazel must not see those.

use crate::scan::Findings;
use tf_base::{Problem, Result, files, problem};
use tf_protocol::names::{STACK_DIR, TERRAGRUNT_CACHE};
use tf_workspace::starlark;

pub const FILE: &str = "REPO.bazel";

/// The text of [`FILE`], and the patterns that it lacks.
fn missing(findings: &Findings) -> Result<(String, Vec<String>)> {
    let (units, top) = (&findings.units, &findings.scan.checkout.top);
    let mut names = Vec::new();
    names.extend(units.evaluated.keys().next().map(|_| TERRAGRUNT_CACHE));
    names.extend(units.homes.keys().next().map(|_| STACK_DIR));
    if names.is_empty() {
        return Ok(Default::default());
    }
    let text = files::read_text_if_present(&top.join(FILE))?.unwrap_or_default();
    names.retain(|name| !text.contains(name));
    Ok((text, names.iter().map(|name| format!("**/{name}")).collect()))
}

/// Present if the user has to change the file.
pub fn unignored(findings: &Findings) -> Result<Option<Problem>> {
    let (_, patterns) = missing(findings)?;
    Ok(if patterns.is_empty() { None } else { Some(advice(&patterns)) })
}

fn advice(patterns: &[String]) -> Problem {
    problem!("//... would take in Terragrunt's copies of the BUILD files")
        .fix(format!("add \"{}\" to ignore_directories in {FILE}", patterns.join("\" and \"")))
}

/// The file's new text, if it needs one.
pub fn ignore(findings: &Findings) -> Result<Option<String>> {
    let (old, patterns) = missing(findings)?;
    if patterns.is_empty() {
        return Ok(None);
    }
    let call = |patterns: &[String]| {
        format!("ignore_directories({})", starlark::list(starlark::strings(patterns), 0))
    };
    let only_cache = vec![format!("**/{TERRAGRUNT_CACHE}")];
    if old.contains(&call(&only_cache)) {
        let both = [&only_cache[..], &patterns].concat();
        return Ok(Some(old.replace(&call(&only_cache), &call(&both))));
    }
    // Bazel allows one such call.
    if old.contains("ignore_directories") {
        return Err(advice(&patterns));
    }
    // buildifier asks a new file for a doc string.
    let start =
        if old.trim().is_empty() { "\"\"\"Settings of this repository.\"\"\"" } else { old.trim() };
    Ok(Some(format!("{start}\n\n{}\n", call(&patterns))))
}
