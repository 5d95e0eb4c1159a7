//! Sealing with age, held against the real `age` and `age-keygen`.

#![cfg(target_os = "linux")]

mod plans;
mod reviews;
mod state;

use super::{kills::files_with_secrets, *};
use std::path::{Path, PathBuf};
use support::TOOLBOX;

const PASSWORD: &str = "TF_VAR_password=Hunter-22";

/// With [`PASSWORD`], its plan and its state hold a secret that none of its files does.
const WITH_SECRET: &str = "variable \"password\" { sensitive = true }\n\
                           resource \"terraform_data\" \"secret\" { triggers_replace = var.password }\n";

struct Key {
    /// As `age-keygen` has written it.
    file: PathBuf,
    public: String,
}

impl Key {
    fn new(context: &CliContext, name: &str) -> Self {
        Self::with_flags(context, name, "")
    }

    fn with_flags(context: &CliContext, name: &str, flags: &str) -> Self {
        let file = context.scratch.path().join(format!("{name}.key"));
        run_program(context, "age-keygen", &format!("{flags} -o {}", file.display())).passes();
        let printed = run_program(context, "age-keygen", &format!("-y {}", file.display()));
        Self { file, public: printed.passes().stdout.trim().to_owned() }
    }

    fn text(&self) -> String {
        fs_err::read_to_string(&self.file).unwrap()
    }

    /// The start of a command line that seals for this key.
    fn sealing(&self) -> String {
        format!("RULES_TERRAFORM_SEAL_TO={}", self.public)
    }

    /// The same for one that opens with it.
    fn opening(&self) -> String {
        format!("RULES_TERRAFORM_SEAL_KEY='{}'", self.text())
    }

    /// What the `age` program finds in the file.
    fn open(&self, context: &CliContext, file: impl AsRef<Path>) -> String {
        let line = format!("--decrypt -i {} {}", self.file.display(), file.as_ref().display());
        run_program(context, "age", &line).passes().stdout.clone()
    }
}

fn run_program(context: &CliContext, name: &str, line: &str) -> Outcome {
    Outcome::of(&mut context.command(TOOLBOX.extra("AGE").unwrap().join("bin").join(name), line))
}

/// Runs with [`PASSWORD`], and with a `TMPDIR` that [`assert_nothing_is_clear`] searches.
fn run(context: &CliContext, target: &str, line: &str) -> Outcome {
    Outcome::of(&mut command(context, target, line))
}

fn command(context: &CliContext, target: &str, line: &str) -> std::process::Command {
    let temporary = context.scratch.path().join("tmp");
    fs_err::create_dir_all(&temporary).unwrap();
    context.binary(target, &format!("TMPDIR={} {PASSWORD} {line}", temporary.display()))
}

/// The home directory has the stages, the caches and the kept state.
#[track_caller]
fn assert_nothing_is_clear(context: &CliContext) {
    let dirs = [context.path(""), context.scratch.path().join("tmp"), context.home.path().into()];
    let found = Vec::from_iter(dirs.iter().flat_map(|dir| files_with_secrets(dir)));
    assert_eq!(found, [""; 0]);
}

/// Calls `check` while the file is cut short or has one bit flipped, each at its start and at its end.
fn with_each_damage(file: &Path, check: impl Fn()) {
    let whole = fs_err::read(file).unwrap();
    let flipped = |at: usize| {
        let mut content = whole.clone();
        content[at] ^= 1;
        content
    };
    let last = whole.len() - 1;
    for damaged in [Vec::new(), whole[..last].to_vec(), flipped(0), flipped(last)] {
        fs_err::write(file, damaged).unwrap();
        check();
    }
    fs_err::write(file, whole).unwrap();
}

/// Starts `line`, and kills all of the run once its engine has done `step`.
fn kill_after(context: &CliContext, target: &str, line: &str, step: &str) {
    let ids = context.scratch.path().join("ids");
    let line = format!("STOP_AFTER={step} IDS={} {line}", ids.display());
    let mut child = support::start_in_own_group(command(context, target, &line));
    support::wait_until("the engine to stop", || ids.exists());
    support::send(&child, libc::SIGKILL, true);
    // A stack's members and the engines lead groups of their own.
    for id in fs_err::read_to_string(&ids).unwrap().split_whitespace() {
        // SAFETY: these are the waiting engine and the runner that has started it.
        unsafe { libc::kill(id.parse().unwrap(), libc::SIGKILL) };
    }
    child.wait().unwrap();
}

/// Lets [`kill_after`] stop the engine, and has every start of it fail if it is given a secret key.
fn watch_engine(context: &CliContext) {
    context.wrap_engine(
        r#"if env | grep -q AGE-SECRET-KEY; then echo "the engine has the key" >&2; exit 9; fi
engine "$@"; code=$?
if [ "$1" = "$STOP_AFTER" ]; then echo $PPID $$ > "$IDS.new"; mv "$IDS.new" "$IDS"; exec sleep 60; fi
exit $code"#,
    );
}

#[test]
fn a_bad_variable_stops_a_run_before_the_engine_starts() {
    let context = &CliContext::new("terraform");
    context.wrap_engine(&format!("touch {}", context.path("started").display()));
    root(context, "app", WITH_SECRET);
    build_stack(context, &["app"]);
    context.build(APP);
    let key = Key::new(context, "ours");
    for (variable, message) in [
        ("RULES_TERRAFORM_SEAL_TO=".to_owned(), "is set, but names no recipient"),
        (format!("{}x", key.sealing()), "entry 1 of RULES_TERRAFORM_SEAL_TO is not an age public"),
        (format!("RULES_TERRAFORM_SEAL_TO='{}'", key.text()), "holds a secret key"),
        ("RULES_TERRAFORM_SEAL_KEY=".to_owned(), "is set, but holds no key"),
        (format!("RULES_TERRAFORM_SEAL_KEY={}", key.public), "is a public key"),
    ] {
        for (target, line) in [(STACK, "plan -out=review"), (APP, "apply -auto-approve")] {
            let refused = run(context, target, &format!("{variable} {line}"));
            refused.exits(1).says(message).never_says("AGE-SECRET-KEY-1");
        }
    }
    context.declare(APP, Binary::new(":module").env("RULES_TERRAFORM_SEAL_TO", &key.public));
    context.build_and_run(APP, "plan").exits(1).says("where it would reach only the engine");
    assert!(!context.path("started").exists() && !context.path("review").exists());
}
