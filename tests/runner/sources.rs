//! The commands that work on the real sources: formatting, and the CLI hubs.

use crate::bed::{Bed, Outcome};

with_both_engines!(formatting_changes_the_real_sources, the_cli_hub_runs_where_the_user_stands);

const UGLY: &str = "locals {\na=1\n}\n";
const TIDY: &str = "locals {\n  a = 1\n}\n";

fn formatting_changes_the_real_sources(bed: &Bed) {
    for dir in ["app", "other", "with space"] {
        bed.root(dir, UGLY, "");
    }
    bed.root("skipped", UGLY, "tags = ['No-Format']");
    bed.write("common/real.tf", UGLY);
    std::os::unix::fs::symlink("../common/real.tf", bed.path("other/link.tf")).unwrap();
    bed.bazel("run //app:run -- fmt").passes().says("main.tf");
    assert_eq!([bed.read("app/main.tf"), bed.read("other/main.tf")], [TIDY, UGLY]);

    let format = |line: &str| bed.bazel(&format!("run @rules_terraform//$E:format -- {line}"));
    format("-check")
        .fails()
        .says("other/main.tf")
        .says("with space/main.tf")
        .never_says("skipped/main.tf")
        .never_says("app/main.tf");
    format("-check //app/...").passes();
    format("//other:all").passes();
    assert_eq!(
        ["other/main.tf", "common/real.tf", "with space/main.tf"].map(|name| bed.read(name)),
        [TIDY, TIDY, UGLY]
    );
    assert!(bed.path("other/link.tf").is_symlink());
    format("").passes();
    assert_eq!([bed.read("with space/main.tf"), bed.read("skipped/main.tf")], [TIDY, UGLY]);
}

fn the_cli_hub_runs_where_the_user_stands(bed: &Bed) {
    bed.tags("use_repo($E, '$E')");
    bed.write("plain/main.tf", "resource \"null_resource\" \"a\" {}\n");
    let run = |line: &str| {
        Outcome::of(
            bed.command(bed.server().program(), &format!("run @$E -- {line}"))
                .current_dir(bed.path("plain")),
        )
    };
    run("init").passes();
    run("plan -detailed-exitcode").exits(2);
    assert!(bed.path("plain/.terraform.lock.hcl").exists());
}
