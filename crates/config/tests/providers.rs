//! Provider inference. The end-to-end tests compare it with the engines'.

use tf_config::{Assignments, Found, Inputs, Loader, MemoryTree, Reference, Resolver, Tests, Walk};
use tf_protocol::Engine;

fn required(engine: Engine, files: &[(&str, &str)]) -> Vec<String> {
    let tree: MemoryTree = files.iter().copied().collect();
    let module = Loader::new(engine, &tree).module("");
    let tests = Loader::new(engine, &tree).tests("", &[]);
    assert_eq!([&module.problems[..], &tests.problems].concat(), []);
    let mut found: Vec<_> = (module.requirements.iter().chain(&tests.requirements))
        .map(|need| format!("{} {}", need.address, need.constraint.clone().unwrap_or_default()))
        .map(|need| need.trim().replace(&format!("{}/", engine.registry()), ""))
        .collect();
    found.sort();
    found
}

#[test]
fn declared_and_implied_providers_count() {
    let main = r#"
        terraform {
          required_providers {
            old    = "~> 1.0"
            bare   = {}
            custom = { source = "Example.com/Acme/Thing", version = ">= 2", configuration_aliases = [custom.east] }
          }
        }
        resource "AA_x" "a" {}
        resource "google-beta_x" "a" {}
        resource "terraform_data" "a" {}
        resource "unused_x" "a" { provider = custom.east }
        data "plain" "a" { provider = "quoted.b" }
        ephemeral "eph_x" "a" {}
        provider "legacy" { version = "1.2" }
        check "c" {
          data "http_x" "a" {}
        }
        moved { from = gone_x.a }
    "#;
    let expected = "example.com/acme/thing >= 2.0.0,hashicorp/aa,hashicorp/bare,hashicorp/eph,hashicorp/google-beta,\
                    hashicorp/http,hashicorp/legacy 1.2.0,hashicorp/old ~> 1.0,hashicorp/quoted";
    assert_eq!(required(Engine::Terraform, &[("main.tf", main)]).join(","), expected);
    let module = Loader::new(Engine::Tofu, &MemoryTree::from_iter([("main.tf", main)])).module("");
    assert_eq!(module.configuration_aliases, [("custom".to_owned(), "east".to_owned())]);
}

#[test]
fn an_override_replaces_a_whole_entry_and_the_implied_provider() {
    let files = [
        (
            "a_override.tf.json",
            r#"{"terraform": {"required_providers": {"x": {"version": "2.0"}}},
                                   "resource": {"first_x": {"a": {"provider": "second"}}}}"#,
        ),
        (
            "main.tf",
            "terraform {\n required_providers {\n x = { source = \"acme/x\" }\n y = { source = \"acme/y\" }\n}\n}\nresource \"first_x\" \"a\" {}",
        ),
    ];
    assert_eq!(
        required(Engine::Terraform, &files),
        ["acme/y", "hashicorp/second", "hashicorp/x 2.0.0"]
    );
}

#[test]
fn the_engines_differ_on_imports_test_files_and_tofu_files() {
    let files = [
        ("main.tf", "import { to = module.m[\"a.b\"].deep_x.a }\nimport { to = fresh_x.a[0] }"),
        ("twin.tf", "resource \"old_x\" \"a\" {}"),
        ("twin.tofu", "resource \"new_x\" \"a\" {}"),
        ("tests/a.tftest.hcl", "provider \"tested\" {}\nmock_provider \"mocked\" {}"),
    ];
    assert_eq!(required(Engine::Terraform, &files), ["hashicorp/fresh", "hashicorp/old"]);
    assert_eq!(
        required(Engine::Tofu, &files),
        ["hashicorp/deep", "hashicorp/fresh", "hashicorp/new", "hashicorp/tested"]
    );
}

#[test]
fn helper_modules_get_the_engines_keys() {
    let run = "run \"r\" {\n module { source = \"./h\" }\n}";
    let json = r#"{"run": {"r": {"module": {"source": "./h"}}}}"#;
    let tree = MemoryTree::from_iter([
        ("tests/a.b.tftest.hcl", run),
        ("js.tftest.json", json),
        ("tests/o.tofutest.hcl", run),
    ]);
    let keys: Vec<_> = Loader::new(Engine::Tofu, &tree)
        .tests("", &[])
        .calls
        .into_iter()
        .map(|call| call.name)
        .collect();
    assert_eq!(keys, ["test.js.tftest.json.r", "test.tests.a.b.r", "test.tests.o.tofutest.hcl.r"]);
}

#[test]
fn a_bad_constraint_is_an_error_at_its_line() {
    let tree = MemoryTree::from_iter([(
        "v.tf",
        "terraform {\n required_providers {\n  x = \"^1.0\"\n }\n}",
    )]);
    let message = Loader::new(Engine::Terraform, &tree).module("").problems[0].to_string();
    assert!(message.starts_with("v.tf:3: \"^1.0\" is not a constraint"), "{message}");
}

struct NoCalls;

impl Resolver for NoCalls {
    type Dir = ();

    fn resolve(&mut self, (): &(), _: &Reference) -> tf_base::Result<Option<Found<()>>> {
        Ok(None)
    }
}

/// Only Terraform 1.17 accepts this, so no engine of the tests can confirm it.
#[test]
fn a_source_and_a_version_may_come_from_variables_and_locals() {
    let main = r#"
        variable "owner" { const = true }
        locals { version = "~> ${1 + 1}.0" }
        terraform {
          required_providers {
            thing = { source = "${var.owner}/thing", version = local.version, configuration_aliases = [thing.east] }
            null  = { version = local.version }
          }
        }
        resource "thing_x" "a" {}
    "#;
    let walk = |variables: &str| {
        let tree = MemoryTree::from_iter([("main.tf", main), ("terraform.tfvars", variables)]);
        let module = Loader::new(Engine::Terraform, &tree).module("");
        assert_eq!(module.configuration_aliases, [("thing".to_owned(), "east".to_owned())]);
        let inputs = Inputs::Root(Assignments::load(&[].into(), &tree, "").into());
        let mut walk = Walk::every_call("registry.terraform.io", "default");
        let start = Found { dir: (), module, path: ".".to_owned() };
        walk.run(&mut NoCalls, &start, inputs, &Tests::default());
        walk
    };
    let known = walk("owner = \"acme\"");
    let constrained = known
        .requirements
        .iter()
        .filter_map(|need| Some(format!("{} {}", need.address, need.constraint.as_ref()?)));
    assert_eq!(
        Vec::from_iter(constrained),
        ["registry.terraform.io/acme/thing ~> 2.0", "registry.terraform.io/hashicorp/null ~> 2.0"]
    );
    assert!(
        !known.requirements.iter().any(|need| need.address.to_string().contains("hashicorp/thing"))
    );
    assert_eq!(known.problems, []);

    let message = walk("").problems[0].to_string();
    let expected = "main.tf:6: provider \"thing\" must be known before the engine runs, but var.owner has no value";
    assert!(message.starts_with(expected), "{message}");
}
