//! Stacks whose roots are in HCP Terraform.

use super::{CLOUD, REMOTE, last_run, named, natively, remote_workspace, start};
use crate::backends::STACK;
use support::{Terminal, fixture::*};
use testkit::{HCP_HOST, HcpWorkspace};

with_both_engines!(
    an_output_of_another_workspace_is_masked_if_it_is_sensitive,
    asking_about_an_old_read_makes_no_workspace,
    workspaces_from_backend_files_are_told_apart,
    new_workspaces_are_planned_and_applied,
    #[ignore = "slow"]
    remote_runs_are_saved_only_to_be_applied,
    #[ignore = "slow"]
    a_workspace_with_a_repository_gets_speculative_runs,
    #[ignore = "slow"]
    a_backend_that_cannot_save_plans_says_what_is_lost
);

/// `app` takes the output of `net`.
pub fn build_stack(context: &CliContext, kind: &str) {
    let net = "resource \"terraform_data\" \"a\" { input = \"net\" }\noutput \"id\" { value = terraform_data.a.output }\n";
    let app =
        "variable \"net\" {}\nresource \"terraform_data\" \"a\" { input = \"app(${var.net})\" }\n";
    context.root("net", &(named(kind, "net") + net), Module::new());
    context.root("app", &(named(kind, "app") + app), Module::new());
    context.declare("//net:id", Output::new(":run"));
    context.declare("//app:run", Binary::new(":module").input_from("net", "//net:id"));
    context.declare(STACK, Stack::new(["//net:run", "//app:run"]));
    context.build(STACK);
}

fn new_workspaces_are_planned_and_applied(context: &CliContext) {
    for kind in [CLOUD, REMOTE] {
        let hcp = start(context);
        build_stack(context, kind);
        natively(context, "net", "plan").passes();
        context.run(STACK, "plan").passes().says("changes 1 0 0").says("waiting on //net:run");
        context.run(STACK, "apply -auto-approve").passes().never_says("warning");
        assert!(hcp.state("app").contains("app(net)"));
    }
}

fn remote_runs_are_saved_only_to_be_applied(context: &CliContext) {
    let hcp = start(context);
    hcp.add("net", remote_workspace());
    hcp.add("app", HcpWorkspace { hides_json_plans: true, ..remote_workspace() });
    build_stack(context, CLOUD);
    natively(context, "net", "plan").passes();

    context.run(STACK, "plan").passes().says("changes 1 0 0").says("waiting on //net:run");
    assert_eq!(Vec::from_iter(hcp.runs().iter().map(|run| run.is_speculative)), [true; 2]);
    context.run(STACK, "apply").exits(1).says("discard https://hcp.test/app/acme/net/runs/run-2");

    let applied = context.run(STACK, "apply -auto-approve");
    applied
        .passes()
        .says("//app:run applied 1 0 0")
        .says("the details of the remote plan are not known");
    assert_eq!(Vec::from_iter(hcp.runs()[3..].iter().map(|run| run.status)), ["applied"; 2]);
    assert!(hcp.state("app").contains("app(net)"));
}

fn a_workspace_with_a_repository_gets_speculative_runs(context: &CliContext) {
    let hcp = start(context);
    hcp.add("net", HcpWorkspace { has_vcs_repo: true, ..remote_workspace() });
    build_stack(context, CLOUD);
    natively(context, "net", "plan").passes().says("1 to add");
    let run = |line: &str| context.run(STACK, &format!("{line} -only=//net:run"));
    run("plan").passes().says("//net:run changes 1 0 0").never_says("not allowed");
    assert_eq!(Vec::from_iter(hcp.runs().iter().map(|run| run.is_speculative)), [true; 2]);

    // Only Terraform refuses to save a plan there.
    let can_save = natively(context, "net", "plan -out=../native").code == Some(0);
    assert_eq!(can_save, context.engine == "tofu");
    let reviewed = run("plan -out=review");
    assert_eq!(reviewed.passes().mentions("-out has no plan of this root"), !can_save);
    assert_eq!(last_run(&hcp).is_speculative, !can_save);

    natively(context, "net", "apply -auto-approve").fails().says("Apply not allowed");
    run("apply -auto-approve").fails().says("Apply not allowed");
}

fn a_backend_that_cannot_save_plans_says_what_is_lost(context: &CliContext) {
    let hcp = start(context);
    hcp.add("net", remote_workspace());
    hcp.add("app", remote_workspace());
    build_stack(context, REMOTE);
    natively(context, "net", "plan -out=p").exits(1).says("not supported");

    let planned = context.run(STACK, "plan -out=plans");
    planned
        .passes()
        .says("-out has no plan of this root")
        .says("changes 1 0 0")
        .says("waiting on //net:run");
    assert!(last_run(&hcp).is_speculative && !context.path("plans/net/run.tfplan").exists());

    let mut terminal = Terminal::start(context.binary(STACK, "apply -only=//net:run"));
    terminal.answer("Only 'yes' approves", "yes\n");
    assert!(terminal.child.wait().unwrap().success());
    assert!(terminal.shows("The backend cannot save this plan, so a new one is made and applied."));

    let applied = context.run(STACK, "apply -auto-approve -only=//app:run");
    applied
        .passes()
        .says("so applying plans again, and may do something other than what is shown here");
    assert!(hcp.state("app").contains("app(net)"));
    context.run(STACK, "destroy -auto-approve -only=//app:run").passes();
    assert!(
        !hcp.state("app").contains("app(net)")
            && !hcp.runs().iter().any(|run| run.is_confirmable())
    );
}

fn workspaces_from_backend_files_are_told_apart(context: &CliContext) {
    let hcp = start(context);
    context.root("app", "terraform {\n backend \"remote\" {}\n}\n", Module::new());
    for name in ["dev", "prod"] {
        hcp.add(name, testkit::HcpWorkspace::default());
        let settings = "hostname = \"hcp.test\"\norganization = \"acme\"\n";
        let file = format!("{name}.hcl");
        context.write(
            &format!("app/{file}"),
            &format!("{settings}workspaces {{ name = \"{name}\" }}\n"),
        );
        context
            .declare(&format!("//app:{name}"), Binary::new(":module").backend_config_file(&file));
    }
    context.declare(STACK, Stack::new(["//app:dev", "//app:prod"]));
    context.build_and_run(STACK, "plan").passes();
    context.edit("app/prod.hcl", "prod", "dev");
    context.build_and_run(STACK, "plan").exits(1).says("keep their state in the same place");
}

fn an_output_of_another_workspace_is_masked_if_it_is_sensitive(context: &CliContext) {
    let _hcp = start(context);
    let outputs = "output \"region\" { value = \"north-pole\" }\n\
                   output \"key\" {\nvalue = upper(\"planted\")\nsensitive = true\n}\n";
    context.root("net", &(named(CLOUD, "net") + outputs), Module::new());
    natively(context, "net", "apply -auto-approve").passes();
    let main = format!(
        r#"data "terraform_remote_state" "net" {{
          backend = "remote"
          config  = {{ hostname = "{HCP_HOST}", organization = "acme", workspaces = {{ name = "net" }} }}
        }}
        resource "terraform_data" "a" {{ input = join(" ", values(data.terraform_remote_state.net.outputs)) }}
        "#
    );
    context.root("app", &(named(CLOUD, "app") + &main), Module::new());
    natively(context, "app", "plan").passes().says("PLANTED north-pole");
    context.declare("//:all", Stack::new(["//app:run"]));
    context.build_and_run("//:all", "plan").passes().says("(redacted) north-pole");
}

fn asking_about_an_old_read_makes_no_workspace(context: &CliContext) {
    let hcp = start(context);
    let backend = "terraform {\nbackend \"local\" {}\n}\n";
    context.root("app", backend, Module::new());
    let config = serde_json::json!({"hostname": HCP_HOST, "organization": "acme", "workspaces": {"name": "gone"}});
    let kinds = serde_json::json!({"hostname": "string", "organization": "string", "workspaces": ["object", {"name": "string"}]});
    let state = serde_json::json!({
        "version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "a",
        "outputs": {"old": {"value": "north-pole", "type": "string"}},
        "resources": [{
            "mode": "data", "type": "terraform_remote_state", "name": "gone",
            "provider": "provider[\"terraform.io/builtin/terraform\"]",
            "instances": [{"attributes": {
                "backend": "remote",
                "config": {"value": config, "type": ["object", kinds]},
                "outputs": {"value": {"a": "north-pole"}, "type": ["object", {"a": "string"}]},
            }}],
        }],
    });
    context.write("app/terraform.tfstate", &state.to_string());
    natively(context, "app", "plan").passes().says("north-pole");
    context.declare(STACK, Stack::new(["//app:run"]));
    context.build(STACK);
    // The engine takes another way for no workspace, for one and for several with a name like it.
    for other in ["other", "gong", "gonk"] {
        hcp.add(other, HcpWorkspace::default());
        context.run(STACK, "plan").passes().says("cannot be asked").never_says("north-pole");
        assert!(!hcp.workspaces().contains_key("gone"), "beside {other}");
    }
}
