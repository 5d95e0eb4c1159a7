//! A registry of one case's own, on loopback, where the case can see which modules Bazel fetches.

use crate::context::BazelContext;
use serde_json::json;
use support::checkout::source;
use testkit::{Response, archive};

/// Modules that compile other languages, and that a user of the rules must be able to do without.
const COMPILERS: [&str; 3] = ["gazelle", "rules_go", "rules_rust"];

pub struct OtherModules<'a> {
    context: &'a BazelContext,
}

impl<'a> OtherModules<'a> {
    pub fn new(context: &'a BazelContext) -> Self {
        Self { context }
    }

    pub fn url(&self) -> &'static str {
        "https://modules.test"
    }

    /// Publishes a module whose `MODULE.bazel` goes on with `declarations`.
    pub fn add(&self, name: &str, version: &str, declarations: &str, files: &[(&str, &str)]) {
        let module = format!("module(name = '{name}', version = '{version}')\n{declarations}\n");
        let mut contents = vec![("MODULE.bazel", module.as_bytes())];
        contents.extend(files.iter().map(|(path, text)| (*path, text.as_bytes())));
        let zip = archive::zip(&contents).unwrap();
        let source = json!({
            "integrity": archive::integrity(&zip),
            "url": format!("{}/{name}-{version}.zip", self.url()),
        });
        for (path, response) in [
            (format!("modules/{name}/{version}/MODULE.bazel"), Response::bytes(module)),
            (format!("modules/{name}/{version}/source.json"), Response::json(&source)),
            (format!("{name}-{version}.zip"), Response::bytes(zip)),
        ] {
            self.context.remote.serve(&format!("/modules.test/{path}"), response);
        }
    }

    /// The same for a module that registers toolchains, so that Bazel fetches it for any build.
    pub fn add_compiler(&self, name: &str, version: &str, files: &[(&str, &str)]) {
        let files = [files, &[("toolchains/BUILD", "")]].concat();
        self.add(name, version, "register_toolchains('//toolchains:all')", &files);
    }

    /// Publishes each of [`COMPILERS`] in the version that the rules are developed with.
    pub fn add_compilers(&self) {
        let module = source("MODULE.bazel");
        for name in COMPILERS {
            let start = format!("bazel_dep(name = \"{name}\", version = \"");
            let version = module.split_once(&start).unwrap().1.split('"').next().unwrap();
            self.add_compiler(name, version, &[]);
        }
    }
}
