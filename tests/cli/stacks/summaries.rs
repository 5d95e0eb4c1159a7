//! One summary of all roots' plans, and drift.

use super::{STACK, append, backend, build_stack, read_json, root, stack, summary};
use serde_json::json;
use support::{Outcome, fixture::*};

with_both_engines!(
    every_kind_of_change_is_counted_as_the_engine_counts_it,
    no_secret_is_shown_and_text_stays_text,
    drift_is_reported_beside_a_root_that_is_locked
);

const BEFORE: &str = r#"
    resource "terraform_data" "destroyed" {}
    resource "terraform_data" "replaced" { triggers_replace = 1 }
    resource "terraform_data" "updated" { input = 1 }
    resource "terraform_data" "old_name" {}
    resource "terraform_data" "forgotten" {}
"#;

const AFTER: &str = r#"
    resource "terraform_data" "created" {}
    resource "terraform_data" "replaced" { triggers_replace = 2 }
    resource "terraform_data" "updated" { input = 2 }
    resource "terraform_data" "new_name" {}
    moved {
      from = terraform_data.old_name
      to   = terraform_data.new_name
    }
    removed {
      from = terraform_data.forgotten
      lifecycle { destroy = false }
    }
    resource "terraform_data" "imported" {}
    import {
      to = terraform_data.imported
      id = "found"
    }
    output "new" { value = 1 }
"#;

fn every_kind_of_change_is_counted_as_the_engine_counts_it(context: &CliContext) {
    context.root("zoo", &(backend("zoo") + BEFORE), Module::new());
    context.build_and_run("//zoo:run", "apply -auto-approve").passes();
    context.write("zoo/main.tf", &(backend("zoo") + AFTER));
    root(context, "net", &[]);
    root(context, "app", &["net"]);
    root(context, "bad", &[]);
    append(context, "bad", "output \"x\" { value = var.missing }");
    build_stack(context, &["app", "bad", "net", "zoo"]);

    let planned = stack(context, "plan -summary=out/summary.md -summary=out/summary.json");
    snapshot!(context, summary(planned.exits(1)), @r"
    ROOT       RESULT                ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run  changes                   1        0          0  [TIME]  empty state, 1 output to change
    //app:run  waiting on //net:run      1        0          0  [TIME]  preview, empty state, 1 output to change
    //bad:run  failed                    -        -          -  [TIME]
    //zoo:run  changes                   2        1          2  [TIME]  1 replacement, 1 to import, 1 to move, 1 to forget, 1 output to change
    ");
    let markdown = context.read("out/summary.md");
    snapshot!(context, markdown.split("\n<details>").next().unwrap(), @r"
    ## Plan

    **4 to add, 1 to change and 2 to destroy (1 replacement, 1 to import, 1 to move, 1 to forget, 3 outputs to change).** Roots: 1 failed, 2 with changes, 1 previewed.

    ### Destroyed or replaced

    - `//zoo:run` destroys `terraform_data.destroyed`
    - `//zoo:run` replaces `terraform_data.replaced`, because of `triggers_replace`

    ### Across roots

    - `terraform_data.forgotten` in `//zoo:run` is forgotten, and no root of this run imports it

    | Root | Result | Add | Change | Destroy | Also |
    |---|---|--:|--:|--:|---|
    | `//zoo:run` | with changes | 2 | 1 | 2 | 1 replacement, 1 to import, 1 to move, 1 to forget, 1 output to change |
    | `//bad:run` | failed |  |  |  |  |
    | `//net:run` | with changes | 1 | 0 | 0 | 1 output to change |
    | `//app:run` | previewed | 1 | 0 | 0 | 1 output to change |

    ### Needs attention

    - `//bad:run` has failed: `Error: Reference to undeclared input variable`
    - `//net:run` has an empty state. Unless the root is new, its state address has changed and all of it would be created again.
    - `//app:run` has an empty state. Unless the root is new, its state address has changed and all of it would be created again.
    ");
    assert_eq!(markdown.matches("<details>").count(), 4);

    let written = read_json(context, "out/summary.json");
    assert_eq!(
        (&written["format"], &written["roots"][0]["label"]),
        (&json!(1), &json!("//zoo:run"))
    );
    let counts = &written["roots"][0]["counts"];
    context.native("zoo", "init").passes();
    context.native("zoo", "plan").passes().says(&format!(
        "Plan: {} to import, {} to add, {} to change, {} to destroy",
        counts["imported"], counts["added"], counts["changed"], counts["destroyed"]
    ));

    context.declare("//zoo:plan", PlanTest::new(":module"));
    context.test("//zoo:plan", "").passes();
    let others = "1 replacement, 1 to import, 1 to move, 1 to forget, 1 output to change";
    assert!(context.test_result("//zoo:plan", "test.outputs/plan.md").contains(others));
}

fn no_secret_is_shown_and_text_stays_text(context: &CliContext) {
    let main = r#"
        variable "password" { sensitive = true }
        resource "terraform_data" "a" {
          for_each = toset(["`</details> @everyone |"])
          input    = { password = var.password, text = "```\n</details>\n# heading" }
        }
        output "password" {
          value     = var.password
          sensitive = true
        }
    "#;
    context.root("app", &(backend("app") + main), Module::new());
    build_stack(context, &["app"]);
    stack(context, "TF_VAR_password=hunter2hunter2 apply -auto-approve").passes();
    stack(context, "TF_VAR_password=hunter3hunter3 plan -destroy -out=review").passes();
    let markdown = context.read("review/summary.md");
    assert!(
        !markdown.contains("hunter") && !context.read("review/summary.json").contains("hunter")
    );
    assert!(
        markdown.contains("destroys `` terraform_data.a[\"`</details> @everyone |\"] ``"),
        "{markdown}"
    );
    assert!(markdown.contains("\n````"), "{markdown}");
}

fn drift_is_reported_beside_a_root_that_is_locked(context: &CliContext) {
    let file = context.path("made.txt");
    let resource =
        format!("resource \"local_file\" \"a\" {{\nfilename = {file:?}\ncontent = \"a\"\n}}\n");
    context.app(&(backend("app") + &resource), &["local"], Module::new());
    context.declare("//app:run", Binary::new(":module").after("//net:run"));
    root(context, "net", &[]);
    root(context, "same", &[]);
    build_stack(context, &["app", "net", "same"]);
    stack(context, "apply -auto-approve").passes();
    stack(context, "plan -refresh-only -detailed-exitcode").exits(0);

    context.remove("made.txt");
    let lock =
        r#"--silent --request LOCK --data '{"ID": "1", "Who": "another job"}' $URL/state/net"#;
    Outcome::of(&mut context.command("curl", lock)).passes();
    let drift = context.run(STACK, "plan -refresh-only -summary=drift.md");
    snapshot!(context, summary(drift.exits(1)), @r"
    ROOT        RESULT      ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run   failed          -        -          -  [TIME]
    //app:run   changes         0        0          0  [TIME]  1 drifted
    //same:run  no changes      0        0          0  [TIME]
    ");
    let markdown = context.read("drift.md");
    snapshot!(context, markdown.split("\n<details>").next().unwrap(), @r"
    ## Drift

    **0 to add, 0 to change and 0 to destroy (1 drifted).** Roots: 1 failed, 1 with changes, 1 unchanged.

    | Root | Result | Add | Change | Destroy | Also |
    |---|---|--:|--:|--:|---|
    | `//net:run` | failed |  |  |  |  |
    | `//app:run` | with changes | 0 | 0 | 0 | 1 drifted |
    | `//same:run` | unchanged | 0 | 0 | 0 |  |

    ### Needs attention

    - `//net:run` has failed: `Error: Error acquiring the state lock`
    ");
    assert!(markdown.contains("`local_file.a`"), "{markdown}");
}
