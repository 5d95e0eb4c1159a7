//! Whatever git does to a checkout, the next build works and sees the checkout as it is.
//!
//! Terraform discovers the roots in `live/`. OpenTofu has a `deps` tag for `app/` and its children.

use crate::context::BazelContext;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use std::collections::BTreeSet;
use support::{Outcome, files_below};
use testkit::{Response, archive};

#[derive(Clone, Copy, Debug)]
enum Step {
    Add(Kind),
    Delete(Kind),
    Rename(Kind),
    ReplaceRootByFile,
    ReplaceFileByRoot,
    AddModuleBlock,
    AddProviderLock,
    SwitchBranch,
    ChangeBazelLock,
    DeleteBazelLock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Root,
    Child,
    Unrelated,
}

const KINDS: [Kind; 3] = [Kind::Root, Kind::Child, Kind::Unrelated];

impl Kind {
    /// Each directory of this kind is called this, and then a number.
    fn prefix(self) -> &'static str {
        match self {
            Self::Root => "live/root",
            Self::Child => "app/child",
            Self::Unrelated => "live/notes",
        }
    }
}

/// `TEST_SEED=<number>` tries another sequence.
#[test]
#[ignore = "slow"]
fn every_step_of_a_seeded_history_builds_and_is_seen() {
    let seed = std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let context = BazelContext::new("terraform");
    let mut history = History::start(&context, seed);

    let mut steps = vec![
        Step::ReplaceRootByFile,
        Step::ReplaceFileByRoot,
        Step::AddModuleBlock,
        Step::AddProviderLock,
        Step::SwitchBranch,
        Step::ChangeBazelLock,
        Step::DeleteBazelLock,
    ];
    for kind in KINDS {
        steps.extend([Step::Add(kind), Step::Delete(kind), Step::Rename(kind)]);
    }
    let mut steps = steps.repeat(2);
    steps.shuffle(&mut history.random);
    assert!(steps.len() >= 30);

    history.build_twice_and_check();
    for (number, step) in steps.into_iter().enumerate() {
        println!("seed {seed}, step {number}: {step:?}");
        history.take(step);
        history.build_twice_and_check();
    }
}

struct History<'a> {
    context: &'a BazelContext,
    random: StdRng,
    /// The last number that went into a name.
    counter: usize,
}

impl<'a> History<'a> {
    /// Makes two branches, each with enough directories for all the steps that remove one.
    fn start(context: &'a BazelContext, seed: u64) -> Self {
        let mut history = Self { context, random: StdRng::seed_from_u64(seed), counter: 0 };
        context.tags(
            "terraform.discover(name = 'live', dirs = ['live'])\nuse_repo(terraform, 'live')\n\
             tofu.deps(name = 'app', root = '//app:main.tf')\nuse_repo(tofu, 'app')",
        );
        context.write(".gitignore", "/bazel-*\n");
        context.write("app/main.tf", "");
        context.write(
            "app/BUILD.bazel",
            "load('@rules_terraform//tofu:defs.bzl', 'tofu_binary', 'tofu_module')\n\
             tofu_module(name = 'module', srcs = glob(['*.tf']), data = glob(['child*/*']), deps = ['@app'])\n\
             tofu_binary(name = 'run', root = ':module')\n",
        );
        context.write("live/file1", "");
        context.write("live/file2", "");
        for kind in KINDS.repeat(3).into_iter().chain([Kind::Root]) {
            history.take(Step::Add(kind));
        }
        history.git("init --initial-branch=main");
        history.commit();
        history.git("switch --create other");
        history.take(Step::Add(Kind::Root));
        history.commit();
        history.git("switch main");
        history.take(Step::Add(Kind::Root));
        history
    }

    fn take(&mut self, step: Step) {
        let context = self.context;
        match step {
            Step::Add(kind) => {
                let dir = self.new_name(kind.prefix());
                self.fill(kind, &dir);
            }
            Step::Delete(kind) => {
                let dir = self.choose(kind.prefix());
                self.git(&format!("rm -r {dir}"));
            }
            Step::Rename(kind) => {
                let (old, new) = (self.choose(kind.prefix()), self.new_name(kind.prefix()));
                self.git(&format!("mv {old} {new}"));
            }
            Step::ReplaceRootByFile => {
                let dir = self.choose(Kind::Root.prefix());
                self.git(&format!("rm -r {dir}"));
                context.write(&dir, "");
            }
            Step::ReplaceFileByRoot => {
                let mut files = files_below(&context.path("live"));
                files.retain(|file| !file.contains('/'));
                let file = format!("live/{}", files.choose(&mut self.random).unwrap());
                self.git(&format!("rm {file}"));
                self.fill(Kind::Root, &file);
            }
            Step::AddModuleBlock => {
                for kind in [Kind::Root, Kind::Child] {
                    let dir = self.choose(kind.prefix());
                    self.call_new_module(&dir);
                }
            }
            Step::AddProviderLock => {
                let dir = self.choose(Kind::Root.prefix());
                context.write(&format!("{dir}/.terraform.lock.hcl"), "");
            }
            Step::SwitchBranch => self.git("switch -"),
            Step::ChangeBazelLock => {
                let mut lock: serde_json::Value =
                    serde_json::from_str(&context.read("MODULE.bazel.lock")).unwrap();
                lock["facts"] = serde_json::json!({});
                context.write("MODULE.bazel.lock", &lock.to_string());
            }
            Step::DeleteBazelLock => self.git("rm MODULE.bazel.lock"),
        }

        let mut calls = String::new();
        for dir in self.directories(Kind::Child.prefix()) {
            let name = dir.strip_prefix("app/").unwrap();
            calls += &format!("module \"{name}\" {{\n  source = \"./{name}\"\n}}\n");
        }
        context.write("app/main.tf", &calls);
    }

    fn fill(&mut self, kind: Kind, dir: &str) {
        if kind == Kind::Unrelated {
            self.context.write(&format!("{dir}/nested/notes.txt"), "");
            return;
        }
        self.call_new_module(dir);
        if kind == Kind::Root {
            self.context.write(
                &format!("{dir}/BUILD.bazel"),
                "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary', 'terraform_module')\n\
                 terraform_module(name = 'module', srcs = glob(['*.tf']), deps = ['@live//' + package_name()])\n\
                 terraform_binary(name = 'run', root = ':module')\n",
            );
        }
    }

    /// Publishes a module `remote<number>`, and calls it from a new file of the same name.
    fn call_new_module(&mut self, dir: &str) {
        let name = self.new_name("remote");
        let package = archive::zip(&[("main.tf", format!("# {name}\n").as_bytes())]).unwrap();
        let (remote, source) = (&self.context.remote, format!("history/{name}/null"));
        remote.serve(&format!("/cdn.test/{name}.zip"), Response::bytes(package));
        remote.publish_module(&source, "1.0.0", &format!("https://cdn.test/{name}.zip"));
        let block = format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n");
        self.context.write(&format!("{dir}/{name}.tf"), &block);
    }

    fn build_twice_and_check(&self) {
        let context = self.context;
        // A root fails to build unless its hub has a package for it, and all of its remote modules.
        context.build("//...");
        context.requests();
        context.build("//...");
        assert_eq!(context.requests(), [""; 0], "the second build");

        let mut on_disk = BTreeSet::new();
        for file in files_below(&context.path("")) {
            let (dir, name) = file.rsplit_once('/').unwrap_or(("", &file));
            if name == "BUILD.bazel" && dir.starts_with("live/") {
                on_disk.insert(format!("root {dir}"));
            } else if name == ".terraform.lock.hcl" {
                on_disk.insert(format!("lock {file}"));
            } else if name.starts_with("remote") {
                on_disk.insert(format!("module {}", name.trim_end_matches(".tf")));
            }
        }
        assert_eq!(self.seen_by_bazel(), on_disk);
        self.commit();
    }

    fn seen_by_bazel(&self) -> BTreeSet<String> {
        let hub = "output_base/external/rules_terraform++terraform+live";
        let mut found = BTreeSet::new();
        for file in files_below(&self.context.server().home.join(hub)) {
            if let Some(lock) = file.strip_prefix(".locks/") {
                found.insert(format!("lock {lock}"));
            } else if let Some(dir) = file.strip_suffix("/BUILD.bazel") {
                found.insert(format!("root {dir}"));
            }
        }
        // The repository of a module is named by a digest, but its pin has the address.
        for rest in self.context.read("MODULE.bazel.lock").split("/history/").skip(1) {
            found.insert(format!("module {}", rest.split_once('/').unwrap().0));
        }
        found
    }

    fn new_name(&mut self, prefix: &str) -> String {
        self.counter += 1;
        format!("{prefix}{}", self.counter)
    }

    fn directories(&self, prefix: &str) -> Vec<String> {
        let parent = prefix.split_once('/').unwrap().0;
        let mut found = Vec::new();
        for entry in fs_err::read_dir(self.context.path(parent)).unwrap() {
            let entry = entry.unwrap();
            let path = format!("{parent}/{}", entry.file_name().to_string_lossy());
            if path.starts_with(prefix) && entry.path().is_dir() {
                found.push(path);
            }
        }
        found.sort();
        found
    }

    fn choose(&mut self, prefix: &str) -> String {
        self.directories(prefix).choose(&mut self.random).unwrap().clone()
    }

    fn commit(&self) {
        self.git("add --all");
        self.git("-c user.name=test -c user.email=test@example.com commit --allow-empty -m step");
    }

    fn git(&self, line: &str) {
        Outcome::of(&mut self.context.command("git", line)).passes();
    }
}
