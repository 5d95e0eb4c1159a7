//! Small workspaces, and the targets that each gets.

use crate::{
    rule::{Rule, Value, Writer},
    scan::{Findings, modules::Scan, units::Units},
};
use tf_base::files;
use tf_protocol::Engine;

const ROOT: &str = "terraform {\n  backend \"local\" {}\n}\n";
const CALLER: &str = "module \"m\" {\n  source = \"../lib\"\n}\n";
const ENVIRONMENTS: &str = "# gazelle:tf_environments auto\n# gazelle:tf_environment var_file={env}.tfvars workspace={env}\n";

struct Case {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// Each is part of a line that describes a target, or a problem.
    has: &'static [&'static str],
    lacks: &'static [&'static str],
}

const CASES: [Case; 11] = [
    Case {
        name: "a root gets a binary, and a library does not",
        files: &[("app/main.tf", ROOT), ("app/m.tf", CALLER), ("lib/main.tf", "")],
        has: &["terraform_module //app:app deps=//lib", "terraform_binary //app:terraform"],
        lacks: &["//lib:terraform", "problem"],
    },
    Case {
        name: "a .tofu file chooses the engine",
        files: &[("app/main.tofu", ROOT)],
        has: &["tofu_module //app:app", "tofu_binary //app:tofu"],
        lacks: &["terraform_"],
    },
    Case {
        name: "a module keeps the name that it has",
        files: &[
            ("app/main.tf", CALLER),
            ("lib/main.tf", ""),
            ("lib/BUILD", "terraform_module(name = \"old\")\n"),
        ],
        has: &["//app:app deps=//lib:old", "terraform_validate_test //lib:validate target=:old"],
        lacks: &["//lib:lib"],
    },
    Case {
        name: "no name clashes with another target or a directory",
        files: &[("test/main.tf", ROOT), ("test/terraform/notes.txt", "")],
        has: &["terraform_module //test:test_module", "terraform_binary //test:terraform.run"],
        lacks: &["//test:terraform "],
    },
    Case {
        name: "each environment gets a binary in place of the plain one",
        files: &[
            ("app/main.tf", ROOT),
            ("app/BUILD", ENVIRONMENTS),
            ("app/dev.tfvars", ""),
            ("app/prod.tfvars", ""),
        ],
        has: &["//app:dev root=:app var_files=dev.tfvars workspace=dev", "//app:prod"],
        lacks: &["//app:terraform"],
    },
    Case {
        name: "a root depends on the module that any environment chooses",
        files: &[
            ("app/main.tf", ROOT),
            (
                "app/m.tf",
                "variable \"size\" {}\nmodule \"m\" {\n  source = \"../${var.size}\"\n}\n",
            ),
            ("app/BUILD", ENVIRONMENTS),
            ("app/dev.tfvars", "size = \"small\""),
            ("app/prod.tfvars", "size = \"large\""),
            ("large/main.tf", ""),
            ("small/main.tf", ""),
        ],
        has: &["//app:app deps=//large,//small"],
        lacks: &["problem"],
    },
    Case {
        name: "a file outside the module is exported by the package above",
        files: &[("app/main.tf", "locals { a = file(\"../x/a.txt\") }\n"), ("x/a.txt", "")],
        has: &["//app:app data=//:tf_files.x+a.txt", "filegroup //:tf_files.x+a.txt srcs=x/a.txt"],
        lacks: &["//x:"],
    },
    Case {
        name: "a package written by hand that does not use the file is not asked to export it",
        files: &[
            ("app/main.tf", "locals { a = file(\"../x/a.txt\") }\n"),
            ("x/a.txt", ""),
            ("BUILD", "cc_library(name = \"c\")\n"),
        ],
        has: &["filegroup //x:tf_files.a.txt srcs=a.txt"],
        lacks: &["filegroup //:"],
    },
    Case {
        name: "a version file chooses the release",
        files: &[("app/main.tf", ""), ("app/.terraform-version", "1.9.8\n")],
        has: &["//app:app engine_version=1.9.8", "problem: some targets use terraform 1.9.8"],
        lacks: &[],
    },
    Case {
        name: "a check can be skipped",
        files: &[("app/main.tf", ""), ("app/BUILD", "# gazelle:tf_skip_checks fmt\n")],
        has: &["//app:validate"],
        lacks: &["//app:fmt"],
    },
    Case {
        name: "a directory that cannot be a package is reported",
        files: &[("é/main.tf", "")],
        has: &["problem: é cannot be a Bazel package"],
        lacks: &["_module"],
    },
];

/// Shows the strings and labels that are written out, and nothing of globs.
fn describe(dir: &str, rule: &Rule) -> String {
    let mut line = format!("{} //{dir}:{} ", rule.kind, rule.name);
    for (name, value) in &rule.attributes {
        let items = match value {
            Value::Text(text) => vec![text.clone()],
            Value::Files(files) => files.listed.iter().cloned().collect(),
            Value::Ordered(items) => items.clone(),
            _ => continue,
        };
        if !items.is_empty() {
            line += &format!("{name}={} ", items.join(","));
        }
    }
    line + "\n"
}

#[test]
fn each_workspace_gets_its_targets() {
    for Case { name, files, has, lacks } in CASES {
        let top = tempfile::tempdir().unwrap();
        for (file, text) in files {
            files::write(&top.path().join(file), text.as_bytes(), false).unwrap();
        }
        let scan = Scan::of(top.path(), Engine::Terraform).unwrap();
        let findings = Findings::of(scan, Units::default());
        // Deciding needs no file.
        top.close().unwrap();

        let targets = super::targets(&findings, Writer::Generate);
        let mut text = String::new();
        for (dir, rules) in &targets.packages.rules {
            text.extend(rules.iter().map(|rule| describe(dir, rule)));
        }
        for problem in targets.problems.iter().chain(&targets.warnings) {
            text += &format!("problem: {}\n", problem.text());
        }
        assert!(has.iter().all(|part| text.contains(part)), "{name}:\n{text}");
        assert!(!lacks.iter().any(|part| text.contains(part)), "{name}:\n{text}");
    }
}
