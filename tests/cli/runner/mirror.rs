//! What a run sees of the checkout, and that it leaves the checkout as it was.

use super::{APP, left_behind, provisioner};
use support::{describe_tree, fixture::*, send, start_in_own_group, wait_until};

with_both_engines!(a_module_behind_a_link_has_its_native_path);

fn a_module_behind_a_link_has_its_native_path(context: &CliContext) {
    let net = "module \"tags\" { source = \"../tags\" }\n\
               output \"o\" { value = [path.module, module.tags.o, file(\"${path.module}/../../zone\")] }\n";
    context.root("commons/tags", "output \"o\" { value = path.module }\n", Module::new());
    context.root("commons/net", net, Module::new().dep("//commons/tags:module"));
    context.write("zone", "north");
    context.link("live/dev/shared", "../../commons");
    context.link("live/dev/renamed", "../../commons/tags");
    let main = "module \"net\" { source = \"./shared/net\" }\nmodule \"b\" { source = \"./renamed\" }\n\
                output \"o\" { value = jsonencode([module.net.o, module.b.o]) }\n";
    context.hub("deps", Hub::new().root("//live/dev:main.tf"));
    let module = Module::new().dep("//commons/net:module").dep("//commons/tags:module");
    context.root("live/dev", main, module.dep("@deps"));
    let ours = context.build_and_run("//live/dev:run", "plan -no-color");
    context.native("live/dev", "init").passes();
    assert_eq!(ours.passes().stdout, context.native("live/dev", "plan -no-color").passes().stdout);
}

#[test]
fn a_run_that_is_killed_leaves_the_checkout_as_it_was() {
    let context = CliContext::new("terraform");
    let marker = context.home.path().join("running");
    let command = format!(
        "echo changed > notes.txt; rm -r cache; echo new > new.txt; touch {0}; while [ -e {0} ]; do sleep 0.1; done",
        marker.display()
    );
    context.root("app", &provisioner(&command), Module::new().disposable_state());
    let foreign = r#"{"version": 4, "serial": 1, "lineage": "foreign", "resources": []}"#;
    for state in ["app/old.tfstate", "app/nested/terraform.tfstate", "other/errored.tfstate"] {
        context.write(state, foreign);
    }
    context.write("app/nested/main.tf", "terraform {\nbackend \"local\" {}\n}\n");
    context.write("app/notes.txt", "mine");
    context.write("app/cache/deep/entry", "mine");
    context.link("app/sideways", "../other");
    context.link("app/absolute", context.path("other"));
    context.link("app/circle", ".");
    context.link("app/broken", "nowhere");
    context.build(APP);
    let before = describe_tree(&context.workspace);

    let plan = context.home.path().join("plan");
    context.run(APP, &format!("plan -out={}", plan.display())).passes();
    let saved = String::from_utf8_lossy(&fs_err::read(&plan).unwrap()).into_owned();
    assert!(!saved.contains("rules_terraform/files/"), "the plan carries files of the checkout");

    let mut child = start_in_own_group(context.binary(APP, "apply -auto-approve"));
    wait_until("the provisioner", || marker.exists());
    send(&child, libc::SIGKILL, true);
    fs_err::remove_file(marker).unwrap();
    child.wait().unwrap();
    assert_eq!(describe_tree(&context.workspace), before);

    // A run leaves the stage alone for as long as any of its processes lives.
    wait_until("the stage's removal", || {
        context.run(APP, "plan").passes();
        !left_behind(&context).iter().any(|file| file.contains("/stages/"))
    });
    assert_eq!(describe_tree(&context.workspace), before);
    for file in left_behind(&context) {
        let kept = fs_err::read_to_string(context.home.path().join(".local").join(&file)).unwrap();
        assert!(!kept.contains("foreign"), "{file} was rescued, although it was only mirrored");
    }
}

#[test]
fn local_state_behind_a_linked_directory_is_written_in_place() {
    let context = CliContext::new("terraform");
    let main = "terraform {\nbackend \"local\" { path = \"../states/app.tfstate\" }\n}\nresource \"terraform_data\" \"a\" {}\n";
    context.root("app", main, Module::new());
    context.write("volume/README", "");
    context.link("states", "volume");
    context.build_and_run(APP, "apply -auto-approve").passes();
    context.run(APP, "plan -detailed-exitcode").exits(0);
    context.run(APP, "apply -auto-approve -replace=terraform_data.a").passes().says("1 destroyed");
    assert!(!context.path("volume/app.tfstate").is_symlink());
    context.native("app", "init").passes();
    context.native("app", "plan -detailed-exitcode").exits(0);
}

#[test]
fn links_into_bazels_outputs_and_files_named_like_state_are_seen() {
    let context = CliContext::new("terraform");
    let main =
        "output \"o\" { value = [fileset(\".\", \"*.json\"), fileset(\"site\", \"*/*.html\")] }";
    context.root("app", main, Module::new());
    context.write("app/terraform.tfstate.policy.json", "{}");
    context.build(APP);
    context.write("bazel-bin/web/index.html", "");
    context.link("app/site/built", "../../bazel-bin/web");
    let ours = context.run(APP, "plan -no-color");
    ours.passes().says("built/index.html").says("policy.json");
    assert_eq!(ours.stdout, context.native("app", "plan -no-color").passes().stdout);
}

#[test]
fn the_paths_of_a_root_behind_a_link_count_from_its_real_directory() {
    let context = CliContext::new("terraform");
    context.write("stacks/app/README", "");
    context.write("stacks/env.txt", "real");
    context.write("live/env.txt", "beside the link");
    context.link("live/dev", "../stacks/app");
    context.root("live/dev", "output \"o\" { value = file(\"../env.txt\") }", Module::new());
    let ours = context.build_and_run("//live/dev:run", "plan -no-color");
    assert_eq!(ours.passes().stdout, context.native("live/dev", "plan -no-color").passes().stdout);
}
