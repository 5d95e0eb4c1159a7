//! Which providers a directory requires, by our reading and by the engine's.

use support::fixture::{CliContext, LockUpdater, Module};

with_both_engines!(the_updater_locks_exactly_what_init_installs);

const MAIN: &str = r#"
terraform {
  required_providers {
    old      = ">= 1.0"
    renamed  = { source = "Acme/Thing" }
    replaced = { source = "acme/never" }
  }
}
provider "configured" {}
resource "plain_x" "a" {}
resource "two-part_x" "a" {}
resource "terraform_data" "a" {}
resource "ignored_x" "a" { provider = renamed }
resource "overridden_x" "a" {}
ephemeral "brief_x" "a" {}
check "c" {
  data "checked_x" "a" {}
  assert {
    condition     = data.checked_x.a.ok
    error_message = "no"
  }
}
import {
  to = imported_x.a
  id = "1"
}
"#;

fn the_updater_locks_exactly_what_init_installs(context: &CliContext) {
    let names = "old replaced configured plain two-part ignored overridden winner brief checked imported json shadowed shadow tested";
    for source in names
        .split(' ')
        .map(|name| format!("hashicorp/{name}"))
        .chain(["acme/thing".to_owned(), "acme/never".to_owned()])
    {
        context.publish(&source, "1.0.0");
    }
    context.write("app/main.tf", MAIN);
    context.write("app/override.tf", "terraform {\n required_providers {\n replaced = { version = \"1.0.0\" }\n}\n}\nresource \"overridden_x\" \"a\" { provider = winner }\n");
    context.write("app/more.tf.json", r#"{"//": "note", "data": [{"json_x": {"a": {}}}]}"#);
    context.write("app/twin.tf", "data \"shadowed_x\" \"a\" {}\n");
    context.write("app/twin.tofu", "data \"shadow_x\" \"a\" {}\n");
    context.write("app/a.tftest.hcl", "provider \"tested\" {}\nrun \"r\" {}\n");
    let mut module = Module::new().data("twin.tofu").data("a.tftest.hcl");
    for source in ["main.tf", "more.tf.json", "override.tf", "twin.tf"] {
        module = module.src(source);
    }
    context.declare("//app:module", module);
    context.declare("//ours:update", LockUpdater::new(&["//app:module"]).platform("linux_amd64"));
    context.build_and_run("//ours:update", "").passes();
    context.native("app", "init").passes();

    let providers = |lock| {
        context
            .read(lock)
            .lines()
            .filter(|line| line.starts_with("provider"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_eq!(providers("ours/.terraform.lock.hcl"), providers("app/.terraform.lock.hcl"));
}
