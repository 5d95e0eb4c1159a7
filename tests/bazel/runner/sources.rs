//! The commands that work on the real sources: formatting, and the CLI hubs.

use crate::context::BazelContext;
use support::Outcome;

with_both_engines!(formatting_changes_the_real_sources, the_cli_hub_runs_where_the_user_stands);

const UGLY: &str = "locals {\na=1\n}\n";
const TIDY: &str = "locals {\n  a = 1\n}\n";

fn formatting_changes_the_real_sources(context: &BazelContext) {
    for dir in ["app", "other", "with space"] {
        context.root(dir, UGLY, "");
    }
    context.root("skipped", UGLY, "tags = ['No-Format']");
    context.write("common/real.tf", UGLY);
    std::os::unix::fs::symlink("../common/real.tf", context.path("other/link.tf")).unwrap();
    context.bazel("run //app:run -- fmt").passes().says("main.tf");
    assert_eq!([context.read("app/main.tf"), context.read("other/main.tf")], [TIDY, UGLY]);

    let format = |line: &str| context.bazel(&format!("run @rules_terraform//$E:format -- {line}"));
    // The code is that of the engine's `fmt -check`.
    format("-check")
        .exits(3)
        .says("other/main.tf")
        .says("with space/main.tf")
        .never_says("skipped/main.tf")
        .never_says("app/main.tf");
    format("-check //app/...").passes();
    format("//other:all").passes();
    assert_eq!(
        ["other/main.tf", "common/real.tf", "with space/main.tf"].map(|name| context.read(name)),
        [TIDY, TIDY, UGLY]
    );
    assert!(context.path("other/link.tf").is_symlink());
    format("").passes();
    assert_eq!([context.read("with space/main.tf"), context.read("skipped/main.tf")], [TIDY, UGLY]);
}

#[test]
fn formatting_reaches_the_sources_of_a_unit() {
    let context = &BazelContext::new("terraform");
    context.write("unit/main.tf", UGLY);
    context.write("unit/terragrunt.hcl", "");
    context.write(
        "unit/BUILD.bazel",
        "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\nterragrunt_binary(name = 'run')\n",
    );
    context.bazel("run @rules_terraform//terraform:format").passes();
    assert_eq!(context.read("unit/main.tf"), TIDY);
}

fn the_cli_hub_runs_where_the_user_stands(context: &BazelContext) {
    context.tags("use_repo($E, '$E')");
    context.write("plain/main.tf", "resource \"null_resource\" \"a\" {}\n");
    let run = |line: &str| {
        Outcome::of(
            context
                .command(context.server().program(), &format!("run @$E -- {line}"))
                .current_dir(context.path("plain")),
        )
    };
    run("init").passes();
    run("plan -detailed-exitcode").exits(2);
    assert!(context.path("plain/.terraform.lock.hcl").exists());
}
