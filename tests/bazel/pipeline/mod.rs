//! From pull request to production: the parts that ask Bazel and git.

mod affected;
mod beyond_targets;
mod file_reads;
mod incomplete_reviews;
mod logins;
mod new_state;
mod order;
mod pending;
mod retiring;
mod stack_files;
mod unit_states;
mod workflows;

use support::{Outcome, TestContext};

pub fn git(context: &TestContext, line: &str) -> String {
    let identity = "-c user.name=test -c user.email=test@example.com";
    Outcome::of(&mut context.command("git", &format!("{identity} {line}"))).passes().stdout.clone()
}

pub fn commit_all(context: &TestContext) {
    git(context, "add --all");
    git(context, "commit --quiet --message change");
}
