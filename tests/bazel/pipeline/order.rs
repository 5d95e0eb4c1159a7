//! What the stack that lists no roots knows of them without building them.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use support::{
    Outcome, TOOLBOX,
    remote_modules::{call, publish},
    snapshot,
};

fn backend(name: &str) -> String {
    format!("terraform {{\n backend \"http\" {{ address = \"$URL/state/{name}\" }}\n}}\n")
}

fn reading(name: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/{name}\" }}\n}}\n\
         output \"{name}\" {{ value = data.terraform_remote_state.{name}.outputs.id }}\n"
    )
}

fn writer(name: &str) -> String {
    backend(name) + "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = 1 }\n"
}

fn stack(context: &BazelContext, line: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//terraform:stack -- {line}"))
}

fn edges(context: &BazelContext) -> String {
    let graph: Value =
        serde_json::from_str(&stack(context, "graph -json").passes().stdout).unwrap();
    let line = |edge: &Value| {
        format!("{} {} {}\n", edge["from"], edge["to"], edge["outputs"]).replace('"', "")
    };
    graph["edges"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn reads_count_wherever_they_lie_and_no_provider_is_fetched() {
    let context = &BazelContext::new("terraform");
    context.root("net", &writer("net"), "");

    // The address lies in a file, and the read in a remote module.
    let read = reading("net").replace("\"$URL/state/net\"", "var.address");
    publish(context, "acme/reader/aws", "1.0.0", &(read + "variable \"address\" {}\n"));
    let main = backend("app")
        + &call("reader", "acme/reader/aws", "address = yamldecode(file(\"states.yaml\")).net");
    context.app(&(main + "resource \"null_resource\" \"a\" {}\n"), &["null"], "");
    context.edit("MODULE.bazel", "lock = ", "root = '//app:main.tf', lock = ");
    context.write("app/states.yaml", "net: $URL/state/net\n");
    context.write("generated/read.txt", &reading("net"));
    context.write("generated/main.tf", &backend("generated"));
    context.package(
        "generated",
        "load(':copy.bzl', 'copy')
         copy(name = 'read', src = 'read.txt')
         $E_module(name = 'module', srcs = ['main.tf', ':read'])
         $E_binary(name = 'run', root = ':module')",
    );
    context.write(
        "generated/copy.bzl",
        "def _impl(ctx):
    out = ctx.actions.declare_file('read.tf')
    ctx.actions.expand_template(template = ctx.file.src, output = out)
    return [DefaultInfo(files = depset([out]))]
copy = rule(implementation = _impl, attrs = {'src': attr.label(allow_single_file = True)})\n",
    );
    let chosen = "variable \"from\" {}\n".to_owned()
        + &reading("net").replace("state/net", "state/${var.from}");
    context.root("chosen", &(backend("chosen") + &chosen), "");
    context.edit(
        "chosen/BUILD.bazel",
        "name = 'run',",
        "name = 'run', env = select({'//conditions:default': {'TF_VAR_from': 'net'}}),",
    );
    git(context, "init --quiet --initial-branch=main");
    commit_all(context);

    context.edit("net/main.tf", "value = 1", "value = 2");
    let affected = context.bazel("run @rules_terraform//terraform:affected -- -base=main");
    assert_eq!(affected.passes().stdout, "//app:run\n//chosen:run\n//generated:run\n//net:run\n");

    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    let generate = |text: &str| {
        format!(
            "generate \"all\" {{\npath = \"all.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOT\n{text}EOT\n}}\n"
        )
    };
    context.write("unit/terragrunt.hcl", &generate(&(writer("unit") + &reading("net"))));
    context.write("unit/BUILD.bazel", "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\nterragrunt_binary(name = 'run')\n");
    context.root("of_unit", &(backend("of_unit") + &reading("unit")), "");
    snapshot!(context, edges(context), @r"
    //net:run //app:run [id]
    //net:run //chosen:run [id]
    //net:run //generated:run [id]
    //unit:run //of_unit:run [id]
    //net:run //unit:run [id]
    ");
    context.edit("net/main.tf", "\"id\"", "\"other\"");
    let checked = stack(context, "check");
    for reader in ["app", "chosen", "generated", "unit"] {
        checked.fails().says(&format!("//{reader}:run reads the output \"id\" of //net:run"));
    }
    assert!(
        context.requests().iter().all(|path| !path.contains("null") && !path.contains("/state/"))
    );
}

#[test]
#[ignore = "slow"]
fn a_root_that_is_broken_or_left_out_still_counts() {
    let context = &BazelContext::new("terraform");
    context.root("net", &writer("net"), "");
    context.root("dns", &writer("dns"), "");
    context.root("db", &(writer("db") + &reading("net")), "");
    context.root("rare", &(writer("rare") + &reading("dns")), "");
    context.edit("rare/BUILD.bazel", "name = 'run',", "name = 'run', tags = ['manual'],");
    let has_resources = |name: &str| {
        context.remote.state(name).is_some_and(|state| state.contains("terraform_data"))
    };
    stack(context, "apply -auto-approve //...").passes().says("tagged manual: //rare:run");
    assert!(has_resources("db") && !has_resources("rare"));
    stack(context, "apply -auto-approve //rare/... //rare:run").passes().says("//rare:run applied");

    // What the missing module reads is not known, so it may be `dns`.
    let sound = context.read("db/main.tf");
    context.write("db/main.tf", &format!("{sound}module \"a\" {{ source = \"../typo\" }}\n"));
    assert!(edges(context).contains("//net:run //db:run [id]"));
    stack(context, "destroy -auto-approve")
        .fails()
        .says("//rare:run depends on //dns:run, and is not being destroyed")
        .says("//net:run skipped because of //db:run")
        .says("//dns:run skipped because of //db:run");
    assert!(has_resources("net") && has_resources("dns"));
    context.write("db/main.tf", &sound);

    // Where `net` keeps its state is not known, and `db` reads one that no other root has.
    let sound = context.read("net/main.tf");
    context.write("net/main.tf", "terraform {\n");
    stack(context, "apply -auto-approve")
        .fails()
        .says("//db:run skipped because of //net:run")
        .says("//dns:run no changes");
    context.write("net/main.tf", &sound);

    context.edit("rare/main.tf", "state/rare", "state/db");
    stack(context, "plan //db/...")
        .fails()
        .says("//db:run and //rare:run keep their state in the same place");
    context.edit("rare/BUILD.bazel", "tags =", "reads = ['//typo'], tags =");
    stack(context, "check -only=//rare:run").fails().says("name //typo:typo, which is no binary");

    // The environment gives both the same address, but only one of them runs.
    for name in ["db", "rare"] {
        context.write(&format!("{name}/main.tf"), "terraform {\nbackend \"http\" {}\n}\n");
    }
    let mut command = context.binary("external/rules_terraform+/terraform/stack", "check //db/...");
    Outcome::of(command.env("TF_HTTP_ADDRESS", "http://127.0.0.1/any")).passes();
}
