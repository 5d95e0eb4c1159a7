//! Order that comes from `terraform_remote_state`, with no `after` or `inputs_from`.

use super::{STACK, append, build_stack, root, stack, summary, take_events};
use support::fixture::*;

with_both_engines!(a_reader_follows_its_writer_and_waits_only_for_what_it_uses);

/// A data source that is called like the root whose state it reads.
pub fn reading(name: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/{name}\" }}\n}}\n"
    )
}

fn a_reader_follows_its_writer_and_waits_only_for_what_it_uses(context: &CliContext) {
    for name in ["app", "dns", "net"] {
        root(context, name, &[]);
    }
    let one =
        "resource \"terraform_data\" \"b\" { input = data.terraform_remote_state.net.outputs.id }";
    append(context, "app", &(reading("net") + one));
    // This one reads in a child module, and may use any output.
    let all = "output \"all\" { value = data.terraform_remote_state.net.outputs }";
    let merged = reading("net")
        .replace("config = {", "config = merge({ address = \"other\" }, {")
        .replace("\" }\n}", "\" })\n}");
    context.root("dns/child", &(merged + all), Module::new());
    append(context, "dns", "module \"child\" { source = \"./child\" }");
    context.declare("//dns:module", Module::new().dep("//dns/child:module"));
    build_stack(context, &["app", "dns", "net"]);
    snapshot!(context, stack(context, "graph").passes().stdout, @r#"
    flowchart TD
      n0["//app:run"]
      n1["//dns:run"]
      n2["//net:run"]
      n2 -->|"state"| n0
      n2 -->|"state"| n1
    "#);
    snapshot!(context, summary(stack(context, "plan").passes()), @r"
    ROOT       RESULT                ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run  changes                   1        0          0  [TIME]  empty state, 1 output to change
    //app:run  waiting on //net:run      2        0          0  [TIME]  preview, empty state, 1 output to change
    //dns:run  waiting on //net:run      1        0          0  [TIME]  preview, empty state, 1 output to change
    ");

    stack(context, "apply -auto-approve -jobs=1").passes();
    assert_eq!(take_events(context), ["create net", "create app", "create dns"]);

    stack(context, "plan -refresh-only -detailed-exitcode").exits(0);

    append(context, "net", "output \"more\" { value = 1 }");
    context.build(STACK);
    snapshot!(context, summary(stack(context, "plan").passes()), @r"
    ROOT       RESULT                ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run  changes                   0        0          0  [TIME]  1 output to change
    //app:run  no changes                0        0          0  [TIME]
    //dns:run  waiting on //net:run      0        0          0  [TIME]  preview
    ");

    stack(context, "destroy -auto-approve -jobs=1").passes();
    assert_eq!(take_events(context).last().unwrap(), "destroy net");
}

#[test]
fn tfe_outputs_is_matched_with_a_cloud_block() {
    let context = CliContext::new("terraform");
    let cloud =
        "terraform {\ncloud {\norganization = \"acme\"\nworkspaces { name = \"net\" }\n}\n}\n";
    context.root("net", cloud, Module::new());
    // The graph starts no provider, so any one will do.
    let main = support::requiring(&[("hashicorp/null", "3.3.0")]).replace("null =", "tfe =")
        + "data \"tfe_outputs\" \"net\" {\norganization = \"acme\"\nworkspace = \"net\"\n}\n";
    context.app(&main, &["null"], Module::new());
    build_stack(&context, &["app", "net"]);
    snapshot!(context, stack(&context, "graph").passes().stdout, @r#"
    flowchart TD
      n0["//app:run"]
      n1["//net:run"]
      n1 -->|"state"| n0
    "#);
}
