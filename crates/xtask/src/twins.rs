//! Shares the cases that run on both engines between two tiers.
//!
//! Such a case is two tests, `<case>::terraform` and `<case>::tofu`. One runs before every push, and its
//! twin with the slow cases. The case's name decides which, so every subject meets both engines in both tiers.

use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use testkit::cargo;

/// The names of all tests, or with `--ignored` of the slow ones.
pub fn list(arguments: &[&str]) -> Result<BTreeSet<String>> {
    let mut command = cargo();
    command.args(["test", "--locked", "--workspace", "--tests", "--", "--list", "--format=terse"]);
    let output = command.args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8_lossy(&output.stdout);
    Ok(listing.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
}

/// Those of these tests that are left to the slow tier.
pub fn second_of_each(tests: &BTreeSet<String>) -> BTreeSet<String> {
    let mut second = BTreeSet::new();
    for case in tests.iter().filter_map(|name| name.strip_suffix("::tofu")) {
        if tests.contains(&format!("{case}::terraform")) {
            let engine = if case.len() % 2 == 0 { "terraform" } else { "tofu" };
            second.insert(format!("{case}::{engine}"));
        }
    }
    second
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_one_of_two_twins_is_second_and_a_single_test_never() {
        let names = ["a::terraform", "a::tofu", "ab::terraform", "ab::tofu", "c::tofu", "d"];
        let second = second_of_each(&names.map(str::to_owned).into());
        assert_eq!(Vec::from_iter(second), ["a::tofu", "ab::terraform"]);
    }
}
