//! Stacks, `inputs_from` and evidence. The roots keep their state in the loopback `http` backend.

mod addresses;
mod evidence;
mod inputs;
mod interrupts;
mod order;

use crate::context::BazelContext;
use support::Outcome;

fn backend(name: &str) -> String {
    let settings = ["address", "lock_address", "unlock_address"]
        .map(|setting| format!("{setting} = \"$URL/state/{name}\"\n"));
    format!("terraform {{\nbackend \"http\" {{\n{}}}\n}}\n", settings.concat())
}

/// Writes `//<name>:run`, whose output `id` is `<name>(<the ids of its sources>)`. Creating and
/// destroying its resource first runs the script `<name>.create` or `<name>.destroy`, if there is
/// one, and is then noted in the file `events`.
fn root(context: &BazelContext, name: &str, sources: &[&str], attributes: &str) {
    let top = context.path("");
    let hook = |when| {
        let script = format!("{}/{name}.{when}", top.display());
        let command = format!(
            "set -e; if [ -e {script} ]; then sh {script}; fi; echo {when} {name} >> {}/events",
            top.display()
        );
        format!("provisioner \"local-exec\" {{\nwhen = {when}\ncommand = \"{command}\"\n}}\n")
    };
    let variables: String =
        sources.iter().map(|source| format!("variable \"{source}\" {{}}\n")).collect();
    let ids: Vec<_> = sources.iter().map(|source| format!("${{var.{source}}}")).collect();
    let resource = format!(
        "resource \"terraform_data\" \"a\" {{\ninput = \"{name}({})\"\n{}{}}}\n",
        ids.join(","),
        hook("create"),
        hook("destroy")
    );
    let output = "output \"id\" { value = terraform_data.a.output }\n";
    context.write(
        &format!("{name}/main.tf"),
        &format!("{}{variables}{resource}{output}", backend(name)),
    );
    let inputs: String =
        sources.iter().map(|source| format!("'{source}': '//{source}:id', ")).collect();
    context.package(
        name,
        &format!(
            "$E_module(name = 'module', srcs = glob(['*.tf']))
         $E_binary(name = 'run', root = ':module', inputs_from = {{{inputs}}}, {attributes})
         $E_output(name = 'id', binary = ':run')"
        ),
    );
}

fn append(context: &BazelContext, name: &str, text: &str) {
    let file = format!("{name}/main.tf");
    context.write(&file, &(context.read(&file) + text + "\n"));
}

/// Writes and builds `//:all`, with its test.
fn build_stack(context: &BazelContext, names: &[&str]) {
    let binaries: Vec<_> = names.iter().map(|name| format!("//{name}:run")).collect();
    context.package("", &format!("$E_stack(name = 'all', binaries = {binaries:?})\n$E_stack_test(name = 'all_test', stack = ':all')"));
    context.build("//:all");
}

/// Makes a root the other engine's.
fn switch_engine(context: &BazelContext, name: &str) {
    let other = if context.engine == "tofu" { "terraform" } else { "tofu" };
    let file = format!("{name}/BUILD.bazel");
    let swapped =
        context.read(&file).replace("@rules_terraform", "@RULES").replace(context.engine, other);
    context.write(&file, &swapped.replace("@RULES", "@rules_terraform"));
}

/// net, then db and cache, then app. The cache is the other engine's.
fn build_diamond(context: &BazelContext) {
    root(context, "net", &[], "");
    root(context, "db", &["net"], "");
    root(context, "cache", &["net"], "");
    root(context, "app", &["db", "cache"], "");
    switch_engine(context, "cache");
    build_stack(context, &["app", "cache", "db", "net"]);
}

fn stack(context: &BazelContext, line: &str) -> Outcome {
    Outcome::of(&mut context.binary("all", line))
}

/// What has been created or destroyed since the last call.
fn take_events(context: &BazelContext) -> Vec<String> {
    let events = fs_err::read_to_string(context.path("events")).unwrap_or_default();
    context.remove("events");
    events.lines().map(str::to_owned).collect()
}

/// A script that marks its start, and then waits for as long as `condition` holds.
fn waiting_script(context: &BazelContext, marker: &str, condition: &str) -> String {
    format!(
        "cd {}; touch {marker}; for i in $(seq 600); do {condition} || exit 0; sleep 0.1; done; exit 1",
        context.path("").display()
    )
}
