//! Reads whose addresses take files, loops and instances to work out.

use super::{append, build_stack, root, stack, take_events};
use support::fixture::*;

with_both_engines!(
    #[ignore = "slow"]
    each_instance_of_a_read_gives_its_own_edge
);

fn each_instance_of_a_read_gives_its_own_edge(context: &CliContext) {
    let names = ["app", "dns", "net", "off", "web"];
    names.iter().for_each(|name| root(context, name, &[]));
    // Neither file is declared.
    context.write("app/states.yaml", "net: $URL/state/net\n");
    context.write("peers.json", r#"{"dns": {"on": true}, "off": {"on": false}}"#);
    let read = |config: &str| {
        format!(
            "data \"terraform_remote_state\" \"s\" {{\nbackend = \"http\"\nconfig = {config}\n}}\n"
        )
    };
    append(context, "app", &read("{ address = yamldecode(file(\"states.yaml\")).net }"));
    context.root("web/child", &(read("var.config") + "variable \"config\" {}"), Module::new());
    let call = r#"
        variable "password" {
          default   = "hunter2-hunter2"
          sensitive = true
        }
        module "peer" {
          source   = "./child"
          for_each = { for name, peer in jsondecode(file("../peers.json")) : name => peer if peer.on }
          config   = merge({ password = var.password }, { address = "$URL/state/${each.key}" })
        }
    "#;
    append(context, "web", call);
    context.declare("//web:module", Module::new().dep("//web/child:module"));
    build_stack(context, &names);
    let graph = stack(context, "graph");
    snapshot!(context, graph.passes().never_says("warning").stdout, @r#"
    flowchart TD
      n0["//app:run"]
      n1["//dns:run"]
      n2["//net:run"]
      n3["//off:run"]
      n4["//web:run"]
      n2 -->|"state"| n0
      n1 -->|"state"| n4
    "#);

    stack(context, "apply -auto-approve -jobs=1").passes().never_says("warning");
    let events = take_events(context);
    let turn = |name: &str| events.iter().position(|event| event.ends_with(name)).unwrap();
    assert!(turn("net") < turn("app") && turn("dns") < turn("web"), "{events:?}");
}
