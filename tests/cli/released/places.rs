//! The places that the release chose. Users' state holds the stage's path wherever a root reads
//! `path.cwd` or calls `abspath()`, so another path would show as a change in their plans.
//! Each expected path is the one that the release gave, and must never be updated.

use serde_json::{Value, json};
use support::{
    files_below,
    fixture::{CliContext, Module},
    released,
};

with_both_engines!(the_stage_has_the_same_path, local_state_is_in_the_same_place);

fn the_stage_has_the_same_path(context: &CliContext) {
    let main = r#"
        module "child" { source = "./child" }
        output "paths" { value = [path.cwd, abspath(path.module), module.child.path] }
    "#;
    let home = context.home.path().display();
    for (dir, variables, stage) in [
        (
            "envs/prod",
            String::new(),
            ".local/state/rules_terraform/stages/run-5eb61cf66bc69e0b.0/workspace/envs/prod",
        ),
        (
            "envs/prod",
            format!("XDG_STATE_HOME={home}/xdg"),
            "xdg/rules_terraform/stages/run-5eb61cf66bc69e0b.0/workspace/envs/prod",
        ),
        // A root at the top sees the name of the checkout.
        ("", String::new(), ".local/state/rules_terraform/stages/run-21e00acb6178f98d.0/checkout"),
    ] {
        context.write(
            &format!("./{dir}/child/main.tf"),
            "output \"path\" { value = abspath(path.module) }",
        );
        context.root(dir, main, Module::new().data("child").disposable_state());
        let applied = context
            .build_and_run(&format!("//{dir}:run"), &format!("{variables} apply -auto-approve"));
        let state = fs_err::read(applied.passes().after("which is kept in ")).unwrap();
        let state: Value = serde_json::from_slice(&state).unwrap();
        let stage = format!("{home}/{stage}");
        assert_eq!(
            state["outputs"]["paths"]["value"],
            json!([stage, stage, format!("{stage}/child")])
        );
    }
}

fn local_state_is_in_the_same_place(context: &CliContext) {
    let output = "output \"a\" { value = 1 }\n";
    let backend = "terraform {\n  backend \"local\" {}\n}\n";
    context.root("envs/local", &format!("{backend}{output}"), Module::new());
    context.root("envs/lasting", output, Module::new());
    for (label, dir) in [("//envs/local:run", "envs/local"), ("//envs/lasting:run", "envs/lasting")]
    {
        context.build(label);
        for (workspace, file) in [
            ("default", "terraform.tfstate"),
            ("prod", "terraform.tfstate.d/prod/terraform.tfstate"),
        ] {
            context.run(label, &format!("TF_WORKSPACE={workspace} apply -auto-approve")).passes();
            assert!(context.read(&format!("{dir}/{file}")).contains("\"lineage\""));
        }
    }

    context.root("envs/disposable", output, Module::new().disposable_state());
    context.build_and_run("//envs/disposable:run", "apply -auto-approve").passes();
    let digest = released::checkout_digest(context);
    let runs = format!(".local/state/rules_terraform/kept/checkout-{digest}/envs/disposable/run");
    let kept = files_below(&context.home.path().join(runs));
    let names: Vec<_> = kept.iter().map(|path| path.split_once('/').unwrap().1).collect();
    assert_eq!(names, ["run.json", "terraform.tfstate"]);
}
