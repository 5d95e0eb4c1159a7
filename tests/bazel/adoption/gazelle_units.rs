//! Gazelle on a repository of Terragrunt units.

use super::{
    DISCOVER,
    gazelle::{GAZELLE, gazelle},
};
use crate::context::BazelContext;
use support::{Outcome, TOOLBOX};

#[test]
#[ignore = "slow"]
fn it_writes_units_and_keeps_them_current() {
    let context = &BazelContext::new("terraform");
    context.tags(DISCOVER);
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    context.write("root.hcl", "");
    context.write("modules/echo/main.tf", "output \"text\" { value = 1 }\n");
    let unit = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n\nterraform {\n  source = \"../../modules//echo\"\n}\n";
    let dependency = "\ndependency \"net\" {\n  config_path = \"../net\"\n}\n";
    context.write("live/net/terragrunt.hcl", unit);
    context.write("live/app/terragrunt.hcl", &format!("{unit}{dependency}"));
    // The Bazel that fetches Terragrunt must not get the GOROOT that Gazelle's launcher sets.
    let bazel = context.server().program();
    context.write_script("checked_bazel", &format!("[ -z \"$GOROOT\" ] && exec {bazel:?} \"$@\""));
    let mut first_run = context.command(&*GAZELLE, "GOROOT=/of/the/launcher");
    Outcome::of(first_run.env("BAZEL_REAL", context.path("checked_bazel"))).passes();
    let written = context.read("live/app/BUILD.bazel");
    for part in [
        "dependencies = [\"//live/net:terragrunt\"]",
        "//:tf_files.root.hcl",
        "skip = [\"validate\"]",
    ] {
        assert!(written.contains(part), "{written}");
    }
    context.bazel("test //live/net:validate //live/app:fmt").passes();

    // A unit that cannot be evaluated keeps its targets, and the files that they need.
    context.write("root.hcl", "locals {\n  a = get_env(\"NEEDED\")\n}\n");
    gazelle(context).passes().says("cannot evaluate");
    assert_eq!(context.read("live/app/BUILD.bazel"), written);
    assert!(context.read("BUILD.bazel").contains("tf_files.root.hcl"));

    context.write("root.hcl", "");
    context.write("live/app/terragrunt.hcl", unit);
    context.remove("live/net/terragrunt.hcl");
    gazelle(context).passes();
    let written = context.read("live/app/BUILD.bazel");
    assert!(!written.contains("dependencies") && !written.contains("skip"), "{written}");
    assert!(!context.read("live/net/BUILD.bazel").contains("terragrunt"));
}
