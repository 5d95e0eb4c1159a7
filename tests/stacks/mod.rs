//! Stacks, `inputs_from` and evidence. The roots keep their state in the loopback `http` backend.

mod addresses;
mod evidence;
mod inputs;
mod interrupts;
mod order;

use crate::bed::{Bed, Outcome};

fn backend(name: &str) -> String {
    let settings = ["address", "lock_address", "unlock_address"]
        .map(|setting| format!("{setting} = \"$URL/state/{name}\"\n"));
    format!("terraform {{\nbackend \"http\" {{\n{}}}\n}}\n", settings.concat())
}

/// Writes `//<name>:run`, whose output `id` is `<name>(<the ids of its sources>)`. Creating and
/// destroying its resource first runs the script `<name>.create` or `<name>.destroy`, if there is
/// one, and is then noted in the file `events`.
fn root(bed: &Bed, name: &str, sources: &[&str], attributes: &str) {
    let top = bed.path("");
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
    bed.write(
        &format!("{name}/main.tf"),
        &format!("{}{variables}{resource}{output}", backend(name)),
    );
    let inputs: String =
        sources.iter().map(|source| format!("'{source}': '//{source}:id', ")).collect();
    bed.package(
        name,
        &format!(
            "$E_module(name = 'module', srcs = glob(['*.tf']))
         $E_binary(name = 'run', root = ':module', inputs_from = {{{inputs}}}, {attributes})
         $E_output(name = 'id', binary = ':run')"
        ),
    );
}

fn append(bed: &Bed, name: &str, text: &str) {
    let file = format!("{name}/main.tf");
    bed.write(&file, &(bed.read(&file) + text + "\n"));
}

/// Writes and builds `//:all`, with its test.
fn build_stack(bed: &Bed, names: &[&str]) {
    let binaries: Vec<_> = names.iter().map(|name| format!("//{name}:run")).collect();
    bed.package("", &format!("$E_stack(name = 'all', binaries = {binaries:?})\n$E_stack_test(name = 'all_test', stack = ':all')"));
    bed.build("//:all");
}

/// Makes a root the other engine's.
fn switch_engine(bed: &Bed, name: &str) {
    let other = if bed.engine == "tofu" { "terraform" } else { "tofu" };
    let file = format!("{name}/BUILD.bazel");
    let swapped = bed.read(&file).replace("@rules_terraform", "@RULES").replace(bed.engine, other);
    bed.write(&file, &swapped.replace("@RULES", "@rules_terraform"));
}

/// net, then db and cache, then app. The cache is the other engine's.
fn build_diamond(bed: &Bed) {
    root(bed, "net", &[], "");
    root(bed, "db", &["net"], "");
    root(bed, "cache", &["net"], "");
    root(bed, "app", &["db", "cache"], "");
    switch_engine(bed, "cache");
    build_stack(bed, &["app", "cache", "db", "net"]);
}

fn stack(bed: &Bed, line: &str) -> Outcome {
    Outcome::of(&mut bed.binary("all", line))
}

/// What has been created or destroyed since the last call.
fn take_events(bed: &Bed) -> Vec<String> {
    let events = fs_err::read_to_string(bed.path("events")).unwrap_or_default();
    bed.remove("events");
    events.lines().map(str::to_owned).collect()
}

/// A script that marks its start, and then waits for as long as `condition` holds.
fn waiting_script(bed: &Bed, marker: &str, condition: &str) -> String {
    format!(
        "cd {}; touch {marker}; for i in $(seq 600); do {condition} || exit 0; sleep 0.1; done; exit 1",
        bed.path("").display()
    )
}
