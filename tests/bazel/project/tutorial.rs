//! The tutorial, followed as it is written. Its output must be what the commands really print.

use super::{install::put_the_rules_beside, snippet, source};
use crate::context::BazelContext;
use regex_lite::Regex;
use support::{Outcome, checkout::snippets};

/// Without times and spacing.
fn comparable(line: &str) -> String {
    let line = Regex::new(r"\d+\.\ds").unwrap().replace_all(line, "[TIME]");
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs one command of a transcript, whose output must have the lines shown, in that order.
fn check_command(context: &BazelContext, line: &str, shown: &str) {
    let mut command = context.command("bash", "-e -c");
    command.arg(format!("bazel() {{ \"$BAZEL_REAL\" \"$@\"; }}\n{line} 2>&1"));
    command.env_remove("RULES_TERRAFORM_TOOLS");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test");
        command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let outcome = Outcome::of(&mut command);
    let mut printed = outcome.passes().stdout.lines().map(comparable);
    for expected in shown.lines().map(comparable) {
        if expected.is_empty() || expected == "…" {
            continue;
        }
        let is_printed = printed.any(|line| line == expected);
        assert!(is_printed, "`{line}` does not print {expected:?}:\n{outcome}");
    }
}

#[test]
fn the_tutorial_goes_from_nothing_to_a_reviewed_apply() {
    let context = BazelContext::new("terraform");
    let helpers = put_the_rules_beside(&context);
    let page = source("docs/tutorial.md");
    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language != "console" {
            let name = text.lines().next().unwrap().strip_prefix("# ").unwrap();
            context.write(name, &text.replace("../rules_terraform/target/release", &helpers));
            continue;
        }
        for step in format!("\n{text}").split("\n$ ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            // The context's workspace plays that directory.
            if line != "mkdir infra" && line != "cd infra" {
                check_command(&context, line, shown);
            }
        }
    }
    assert!(context.read("app/terraform.tfstate").contains("large"));
}

#[test]
fn the_readme_shows_only_what_the_tutorial_has_run() {
    let (readme, tutorial) = (source("README.md"), source("docs/tutorial.md"));
    for language in ["starlark", "text", "console"] {
        for block in snippets(&readme, language) {
            assert!(tutorial.contains(&block), "{block}");
        }
    }
    for line in snippet("README.md", "sh", "bazel test").lines() {
        assert!(tutorial.contains(&format!("$ {line}\n")), "{line}");
    }
}
