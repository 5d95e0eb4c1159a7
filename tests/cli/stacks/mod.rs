//! Stacks, `inputs_from` and evidence. The roots keep their state in the loopback `http` backend.

mod addresses;
mod answers;
mod approvals;
mod backend_choice;
mod checked_binaries;
mod contracts;
mod cycles;
mod empty_plans;
mod evaluated_reads;
mod evidence;
mod failing_disk;
mod incomplete_reviews;
mod inferred_order;
mod inputs;
mod interrupts;
mod moves;
mod no_previews;
mod order;
mod previews;
mod redaction;
mod reviews;
mod stale_reviews;
mod summaries;
mod unknown_reads;
mod vetoes;
mod waves;

use support::Outcome;
use support::fixture::*;

pub const APP: &str = "//app:run";
pub const STACK: &str = "//:all";
const STACK_TEST: &str = "//:all_test";

pub fn backend(name: &str) -> String {
    let settings = ["address", "lock_address", "unlock_address"]
        .map(|setting| format!("{setting} = \"$URL/state/{name}\"\n"));
    format!("terraform {{\nbackend \"http\" {{\n{}}}\n}}\n", settings.concat())
}

/// Writes `//<name>:run`, whose output `id` is `<name>(<the ids of its sources>)`. Creating and
/// destroying its resource first runs the script `<name>.create` or `<name>.destroy`, if there is
/// one, and is then noted in the file `events`.
fn root(context: &CliContext, name: &str, sources: &[&str]) {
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
    context.declare(&format!("//{name}:module"), Module::new());
    context.declare(&format!("//{name}:run"), binary(sources));
    context.declare(&format!("//{name}:id"), Output::new(":run"));
}

/// The binary of a root that takes the `id` of each source.
fn binary(sources: &[&str]) -> Binary {
    let mut binary = Binary::new(":module");
    for source in sources {
        binary = binary.input_from(source, &format!("//{source}:id"));
    }
    binary
}

pub fn append(context: &CliContext, name: &str, text: &str) {
    let file = format!("{name}/main.tf");
    context.write(&file, &(context.read(&file) + text + "\n"));
}

/// Applies the root natively with one more resource, as a later commit would. Its files stay as they are.
fn apply_later_commit(context: &CliContext, name: &str, flags: &str) {
    let main = context.read(&format!("{name}/main.tf"));
    context.write("later/main.tf", &(main + "resource \"terraform_data\" \"later\" {}\n"));
    context.native("later", "init").passes();
    context.native("later", &format!("apply -auto-approve {flags}")).passes();
    context.remove("later");
}

/// Writes and builds `//:all`, with its test.
pub fn build_stack(context: &CliContext, names: &[&str]) {
    context.declare(STACK, Stack::new(names.iter().map(|name| format!("//{name}:run"))));
    context.declare(STACK_TEST, StackTest::new(STACK));
    context.build(STACK);
}

/// net, then db and cache, then app. The cache is the other engine's.
fn build_diamond(context: &CliContext) {
    root(context, "net", &[]);
    root(context, "db", &["net"]);
    root(context, "cache", &["net"]);
    root(context, "app", &["db", "cache"]);
    let other = if context.engine == "tofu" { "terraform" } else { "tofu" };
    context.declare("//cache:module", Module::new().engine(other));
    context.declare("//cache:run", binary(&["net"]).engine(other));
    build_stack(context, &["app", "cache", "db", "net"]);
}

fn stack(context: &CliContext, line: &str) -> Outcome {
    context.run(STACK, line)
}

/// The table that ends a stack's run. The time is not aligned, because its width varies.
fn summary(outcome: &Outcome) -> String {
    let start = outcome.stderr.find("ROOT ").unwrap_or_else(|| panic!("no summary in {outcome}"));
    let counts_end = outcome.stderr[start..].find("DESTROYED").unwrap() + "DESTROYED".len();
    let mut table = String::new();
    for line in outcome.stderr[start..].lines().take_while(|line| !line.is_empty()) {
        let (counts, rest) = line.split_at(counts_end);
        table += &format!("{counts}  {}\n", rest.trim_start());
    }
    table
}

fn read_json(context: &CliContext, name: &str) -> serde_json::Value {
    serde_json::from_str(&context.read(name)).unwrap()
}

/// The oracle for "no reader is stale": the native CLI finds nothing to do in any of these roots.
fn assert_settled(context: &CliContext, names: &[&str]) {
    for name in names {
        context.write("native/main.tf", &context.read(&format!("{name}/main.tf")));
        context.native("native", "init").passes();
        context.native("native", "plan -detailed-exitcode").exits(0);
        context.remove("native");
    }
}

/// Writes `//<name>:run`, with no resource unless `rest` has one.
fn plain_root(context: &CliContext, name: &str, rest: &str) {
    context.write(&format!("{name}/main.tf"), &format!("{}{rest}\n", backend(name)));
    context.declare(&format!("//{name}:module"), Module::new());
    context.declare(&format!("//{name}:run"), Binary::new(":module"));
}

/// What has been created or destroyed since the last call.
fn take_events(context: &CliContext) -> Vec<String> {
    let events = fs_err::read_to_string(context.path("events")).unwrap_or_default();
    context.remove("events");
    events.lines().map(str::to_owned).collect()
}

/// A script that marks its start, and then waits for as long as `condition` holds.
pub fn waiting_script(context: &CliContext, marker: &str, condition: &str) -> String {
    format!(
        "cd {}; touch {marker}; for i in $(seq 600); do {condition} || exit 0; sleep 0.1; done; exit 1",
        context.path("").display()
    )
}
