//! Roots of which a preview would be untrue, or that the engine cannot plan yet.

use super::{backend, build_stack, inferred_order::reading, plain_root, read_json, stack};
use support::{TOOLBOX, fixture::*, requiring};

with_both_engines!(a_root_that_cannot_be_previewed_says_why_and_the_headline_says_so);

const NET: &str = r#"
resource "terraform_data" "a" {}
output "id" { value = terraform_data.a.id }
output "region" { value = "north" }
"#;

fn write_with_provider(context: &CliContext, name: &str, output: &str) {
    let release = TOOLBOX.sample_provider(6).unwrap();
    context.remote.publish_provider(&release).unwrap();
    let main = format!(
        "{}{}{}locals {{ net = data.terraform_remote_state.net.outputs }}\n\
         provider \"sample\" {{ region = local.net.{output} }}\n\
         data \"sample_account\" \"own\" {{}}\n\
         resource \"sample_disk\" \"a\" {{ name = local.net.id }}\n\
         output \"region\" {{ value = \"in ${{data.sample_account.own.region}}\" }}\n",
        backend(name),
        requiring(&[(&release.source, &release.version)]),
        reading("net")
    );
    context.write(&format!("{name}/main.tf"), &main);
    context.lock(name, [&release]);
    context.declare(&format!("//{name}:module"), Module::new().dep(&format!("@{name}")));
    context.hub(name, Hub::new().lock(&format!("//{name}:.terraform.lock.hcl")));
    context.declare(&format!("//{name}:run"), Binary::new(":module"));
}

fn a_root_that_cannot_be_previewed_says_why_and_the_headline_says_so(context: &CliContext) {
    plain_root(context, "net", NET);
    write_with_provider(context, "known", "region");
    write_with_provider(context, "unknown", "id");
    // An override is guarded too. A known output needs no guard, which an ephemeral value could not pass.
    let overridden = "provider \"sample\" {\nregion = local.net.region\n\
                      key = \"${var.key}${data.terraform_remote_state.net.outputs.region}\"\n}\n";
    context.write("known/override.tf", overridden);
    context.write(
        "known/key.tf",
        "variable \"key\" {\nephemeral = true\ndefault = \"the key of \"\n}\n",
    );
    let keyed = "resource \"terraform_data\" \"a\" { for_each = toset([data.terraform_remote_state.net.outputs.id]) }\n\
                 output \"id\" { value = 1 }";
    plain_root(context, "keyed", &(reading("net") + keyed));
    let after = "output \"id\" { value = data.terraform_remote_state.keyed.outputs.id }";
    plain_root(context, "last", &(reading("keyed") + after));
    build_stack(context, &["keyed", "known", "last", "net", "unknown"]);

    let planned = stack(context, "plan -out=review");
    planned.passes().says("\"in north\"");
    assert_eq!(planned.stdout.matches("data.sample_account.own: Reading").count(), 1, "{planned}");
    let summary = context.read("review/summary.md");
    let lines =
        summary.lines().filter(|line| line.starts_with("**") || line.contains("no preview"));
    snapshot!(context, Vec::from_iter(lines).join("\n"), @r"
    **2 to add, 0 to change and 0 to destroy (3 outputs to change).** Roots: 1 with changes, 1 previewed, 3 waiting. **The changes of 3 roots are unknown.**
    - `//keyed:run` has no preview: `Error: Invalid for_each argument`
    - `//last:run` has no preview: `//keyed:run has neither a plan nor a preview`
    - `//unknown:run` has no preview: `unknown/main.tf:21: the provider sample is configured from a value that may not be known yet, so it might plan against the wrong account`
    ");
    assert!(!context.path("review/keyed/run.preview").exists());
    let roots = read_json(context, "review/summary.json")["roots"].clone();
    assert_eq!(
        roots.as_array().unwrap().iter().filter(|root| root["status"] == "waiting").count(),
        4
    );

    stack(context, "apply review")
        .exits(2)
        .says("//known:run applied")
        .says("//keyed:run needs approval")
        .says("//unknown:run needs approval");
}

#[test]
fn a_backend_is_not_configured_from_an_unknown() {
    let context = &CliContext::new("tofu");
    plain_root(context, "net", NET);
    context.declare("//net:id", Output::new(":run"));
    context.root(
        "app",
        &(backend("${var.id}") + "variable \"id\" { default = \"default\" }"),
        Module::new(),
    );
    context.declare("//app:run", Binary::new(":module").input_from("id", "//net:id"));
    build_stack(context, &["app", "net"]);
    stack(context, "plan").passes().says("it needs var.id to reach its state");
    assert!(!context.requests().contains(&"/state/default".to_owned()));
}

#[test]
fn plan_checks_see_a_preview_and_can_veto_it() {
    let context = &CliContext::new("terraform");
    plain_root(context, "net", NET);
    let main =
        "resource \"terraform_data\" \"db\" { input = data.terraform_remote_state.net.outputs.id }";
    plain_root(context, "app", &(reading("net") + main));
    context.write_script("app/check.sh", "! grep -q terraform_data.db \"$1\"");
    context.declare("//app:run", Binary::new(":module").plan_check("check.sh"));
    build_stack(context, &["app", "net"]);
    stack(context, "plan -out=review").exits(1).says("preview vetoed");
    assert!(
        context.read("review/summary.md").contains("`//app:run` is vetoed by `//app:check.sh`")
    );
    stack(context, "apply review").exits(1).says("//app:run vetoed");
    assert!(context.remote.state("app").is_none());
}
