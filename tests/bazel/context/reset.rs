//! Makes a server forget the cases that have used it.
//!
//! Only the unpacked engines and the copy of the helpers stay, because they are the same for every
//! case and slow to make. So a case must not count the requests for an engine's release.

use super::BazelContext;
use std::path::{Path, PathBuf};
use support::remove_tree;

impl BazelContext {
    /// The workspace must have a `MODULE.bazel`, or Bazel refuses to clean.
    pub(super) fn reset_server(&self) {
        let output_base = self.server().home.join("output_base");
        if !output_base.exists() {
            return;
        }
        // This drops the outputs, the test results and all that the server holds in memory.
        self.bazel("clean").passes();

        // From this lock, Bazel would restore an earlier case's facts.
        remove_tree(&output_base.join("MODULE.bazel.lock"));
        remove_tree(&output_base.join("rules_terraform_notes"));
        for engine in ["terraform", "tofu"] {
            remove_tree(&output_base.join(format!("rules_terraform_listings.{engine}.json")));
        }

        // A repository's directory and its marker file both have its name.
        for entry in entries(&output_base.join("external")) {
            let name = entry.file_name().unwrap().to_string_lossy();
            if name.contains("+terraform+") || name.contains("+tofu+") {
                remove_tree(&entry);
            }
        }

        // The cache holds downloads, and unpacked repositories from which Bazel links the engines again.
        let cache = self.server().home.join("repository_cache");
        remove_tree(&cache.join("content_addressable"));
        for repository in entries(&cache.join("contents")) {
            if repository.is_dir() && !entries(&repository).iter().any(|copy| is_engine(copy)) {
                remove_tree(&repository);
            }
        }
    }
}

fn is_engine(repository: &Path) -> bool {
    repository.join("files/terraform").exists() || repository.join("files/tofu").exists()
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    if !dir.exists() {
        return Vec::new();
    }
    fs_err::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn no_pin_download_or_test_result_outlasts_a_reset() {
    use support::{
        provider,
        remote_modules::{call, publish},
    };

    let context = &BazelContext::new("terraform");
    let main = call("m", "reset/m/null", "") + "resource \"null_resource\" \"a\" {}\n";
    publish(context, "reset/m/null", "1.0.0", "");
    context.hub("deps", "lock = '//app:.terraform.lock.hcl', root = '//app:main.tf'");
    context.root("app", &main, "deps = ['@deps']");
    context.lock("app", [provider("null")]);
    let requests_of_a_first_run = || {
        context.test("//app:validate").passes().says("Executed 1 out of 1 test");
        let mut requests = context.requests();
        requests.sort();
        requests
    };
    let first = requests_of_a_first_run();
    assert!(first.iter().any(|path| path.contains("terraform-provider-null")), "{first:?}");

    context.remove("MODULE.bazel.lock");
    context.reset_server();
    assert_eq!(requests_of_a_first_run(), first);
}
