//! The oldest C library on which a Linux program runs.

use anyhow::{Context, Result, ensure};
use std::{path::Path, process::Command};

/// Fails if the program asks for a symbol of a newer glibc than `floor`.
pub fn check(program: &Path, floor: &str) -> Result<()> {
    let oldest = numbers(floor).with_context(|| format!("{floor} is not a version of glibc"))?;
    let output = Command::new("readelf").args(["--version-info", "--wide"]).arg(program).output();
    let output = output.context("cannot run readelf")?;
    ensure!(output.status.success(), "readelf cannot read {}", program.display());

    let text = String::from_utf8_lossy(&output.stdout);
    let needs = text.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_"));
    // A need that is no number, such as GLIBC_ABI_DT_RELR, is one that only new releases meet.
    let too_new: Vec<_> =
        needs.filter(|need| numbers(need).is_none_or(|version| version > oldest)).collect();
    ensure!(
        too_new.is_empty(),
        "{} would not run on glibc {floor}, because it needs {}",
        program.display(),
        too_new.join(", ")
    );
    Ok(())
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}
