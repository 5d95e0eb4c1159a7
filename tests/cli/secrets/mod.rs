//! What is secret, and the places that it must not reach. Every planted secret starts with `Hunter`.

mod handed_on;
mod kills;
mod one_list;
mod previews;
mod remote_states;
mod sealed_files;
mod sealing;
mod withholding;

use crate::stacks::{APP, STACK, append, backend, build_stack};
use support::{Outcome, files_below, fixture::*};

const SECRET: &str = "Hunter";
const WITHHELD: &str = "could not be worked out";

/// Writes `//<name>:run`, with its state in the loopback `http` backend.
fn root(context: &CliContext, name: &str, main: &str) {
    context.root(name, &format!("{}{main}\n", backend(name)), Module::new());
}

/// Runs `init` and then `line` with the engine itself, and leaves no directory of its behind.
fn natively(context: &CliContext, dir: &str, line: &str) -> Outcome {
    context.native(dir, "init").passes();
    let outcome = context.native(dir, line);
    context.remove(&format!("./{dir}/.terraform"));
    outcome
}

/// An `encryption` block for `target`, which is `plan` or `state`. `more` goes into it as well.
fn encryption(target: &str, passphrase: &str, more: &str) -> String {
    format!("terraform {{\nencryption {{\n{}{more}\n}}\n}}\n", encrypting(target, passphrase))
}

/// The fewest iterations that the engine allows, and its faster hash, keep the cases quick.
fn encrypting(target: &str, passphrase: &str) -> String {
    format!(
        "key_provider \"pbkdf2\" \"k\" {{\npassphrase = {passphrase}\niterations = 200000\n\
         hash_function = \"sha256\"\n}}\n\
         method \"aes_gcm\" \"m\" {{ keys = key_provider.pbkdf2.k }}\n\
         {target} {{ method = method.aes_gcm.m }}\n"
    )
}

/// A run, and the text of each place in which we mask.
struct Masked {
    outcome: Outcome,
    places: Vec<(&'static str, String)>,
}

/// Runs the line with evidence, and a stack's plan with both summaries too. One root's screen is the
/// engine's own, and so is no such place.
fn masked(context: &CliContext, target: &str, line: &str) -> Masked {
    context.remove("evidence");
    let dir = context.path("evidence");
    let has_summaries = target == STACK && line.split(' ').any(|word| word == "plan");
    let flags = if has_summaries { "-summary=summary.md -summary=summary.json" } else { "" };
    let outcome =
        context.run(target, &format!("RULES_TERRAFORM_EVIDENCE={} {line} {flags}", dir.display()));
    let files = files_below(&dir).into_iter().map(|file| context.read(&format!("evidence/{file}")));
    let mut places = vec![("evidence", files.collect())];
    if target == STACK {
        places.push(("screen", format!("{}{}", outcome.stdout, outcome.stderr)));
    }
    if has_summaries {
        places.extend(["summary.md", "summary.json"].map(|name| (name, context.read(name))));
    }
    Masked { outcome, places }
}

impl Masked {
    /// Also asserts that no place has a secret.
    #[track_caller]
    fn exits(&self, code: i32) -> &Self {
        self.outcome.exits(code);
        self.hides(SECRET)
    }

    #[track_caller]
    fn hides(&self, part: &str) -> &Self {
        for (place, text) in &self.places {
            assert!(!text.contains(part), "{part:?} is in the {place}:\n{text}");
        }
        self
    }

    /// The JSON summary holds no text of a plan.
    #[track_caller]
    fn shows(&self, part: &str) -> &Self {
        for (place, _) in self.places.iter().filter(|(place, _)| *place != "summary.json") {
            self.shows_in(place, part);
        }
        self
    }

    #[track_caller]
    fn shows_in(&self, place: &str, part: &str) -> &Self {
        let (_, text) = self.places.iter().find(|(name, _)| *name == place).unwrap();
        assert!(text.contains(part), "{part:?} is not in the {place}:\n{text}\n{}", self.outcome);
        self
    }
}
