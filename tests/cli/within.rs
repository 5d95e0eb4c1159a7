//! Whether a final plan is within an approved one, on plans that the engines have really made.
//!
//! The approved plan takes values from `terraform_data.upstream`, which does not exist yet. The
//! final plan is made after that one resource has been applied.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use support::{fixture::CliContext, provider, requiring};
use tf_engine::{Plan, within::ResourceTypes};

with_both_engines!(a_final_plan_is_within_its_preview_until_it_is_edited);

const UPSTREAM: &str = r#"resource "terraform_data" "upstream" { input = "a" }"#;

const FIRST: &str = r#"
resource "terraform_data" "updated" { input = { name = "old" } }
resource "terraform_data" "replaced" { triggers_replace = "old" }
resource "terraform_data" "only_updated" { triggers_replace = "a" }
resource "terraform_data" "kept" { triggers_replace = "a" }
resource "terraform_data" "deleted" { input = "old" }
output "deleted" { value = 1 }
output "nulled" { value = 1 }
output "kept" { value = "a" }
"#;

/// The final plan has `a` for `local.later`, which is unknown in the approved plan.
const SECOND: &str = r#"
variable "size" { default = 3 }
locals { later = tostring(terraform_data.upstream.output) }

resource "terraform_data" "created" {
  input = { later = local.later, list = [local.later, "known", null, { size = var.size }] }
}
resource "terraform_data" "updated" { input = { name = "new", later = local.later } }
resource "terraform_data" "replaced" { triggers_replace = local.later }
resource "terraform_data" "only_updated" {
  triggers_replace = local.later
  input            = "new"
}
resource "terraform_data" "kept" { triggers_replace = local.later }

data "terraform_remote_state" "deferred" {
  backend = "local"
  config  = { path = "${local.later}.tfstate" }
}
resource "terraform_data" "reader" { input = data.terraform_remote_state.deferred.outputs.word }

resource "archive_file" "sorted" {
  type        = "zip"
  output_path = "sorted.zip"
  source {
    filename = "second"
    content  = local.later
  }
  source {
    filename = "first"
    content  = "m"
  }
}

output "nulled" { value = null }
output "kept" { value = local.later }
output "object" { value = { later = local.later, known = [1, true], id = terraform_data.created.id } }
output "set" { value = toset([local.later, "m"]) }
"#;

const READ_STATE: &str = r#"{
  "version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "a", "resources": [],
  "outputs": {"word": {"value": "read", "type": "string"}}
}"#;

fn a_final_plan_is_within_its_preview_until_it_is_edited(context: &CliContext) {
    let run = |line: &str| context.native("app", line).passes().stdout.clone();
    let make_plan = || {
        run("plan -out=plan");
        run("show -json plan")
    };
    context.write("app/main.tf", FIRST);
    run("apply -auto-approve");
    let archive = provider("archive");
    context.write("app/versions.tf", &requiring(&[(&archive.source, &archive.version)]));
    context.write("app/a.tfstate", READ_STATE);
    context.write("app/main.tf", SECOND);
    context.write("app/upstream.tf", UPSTREAM);
    run("init");
    let preview = make_plan();
    // A targeted apply also saves the outputs that depend on its target, so it must not see them.
    context.write("app/main.tf", FIRST);
    run("apply -auto-approve -target=terraform_data.upstream");
    context.write("app/main.tf", SECOND);
    let planned = make_plan();
    let types = ResourceTypes::parse(&run("providers schema -json")).unwrap();

    let approved = Plan::parse(&preview).unwrap();
    let stored = Plan::parse(&approved.to_approved_json()).unwrap();
    let differences = |planned: &str, types: &ResourceTypes| {
        let planned = Plan::parse(planned).unwrap();
        let found = planned.differences_from(&approved, types, &BTreeSet::new());
        assert_eq!(planned.differences_from(&stored, types, &BTreeSet::new()), found);
        Vec::from_iter(found.iter().map(ToString::to_string))
    };
    assert_eq!(differences(&planned, &types), [""; 0]);
    assert_eq!(differences(&preview, &ResourceTypes::default()), [""; 0]);
    assert_eq!(
        differences(&planned, &ResourceTypes::default()),
        ["archive_file.sorted: it would get values that the review does not have (source)"]
    );
    assert!(Plan::parse(&planned).unwrap().may_have_sorted_sets_anew(&stored));

    let [preview, mut planned] =
        [&preview, &planned].map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_covers_each_kind_of_change(&preview, &planned);

    // Each edit parses the plan again, and these large parts play no role in that.
    planned["configuration"].take();
    planned["planned_values"]["root_module"].take();
    let edits = edits(&preview, &planned);
    for is_within in [true, false] {
        assert!(edits.iter().filter(|edit| edit.is_within == is_within).count() > 10);
    }
    for Edit { what, plan, is_within } in edits {
        let found = differences(&plan.to_string(), &types);
        assert_eq!(found.is_empty(), is_within, "{what}: {found:?}");
        assert!(!found.concat().contains(SECRET), "{what}: {found:?}");
    }
}

fn assert_covers_each_kind_of_change(preview: &Value, planned: &Value) {
    let actions = |plan, address| change_of(plan, address).map(|change| change["actions"].clone());
    let replace: &[&str] = &["delete", "create"];
    for (address, approved, expected) in [
        ("terraform_data.created", &["create"][..], &["create"][..]),
        ("terraform_data.updated", &["update"], &["update"]),
        ("terraform_data.replaced", replace, replace),
        ("terraform_data.only_updated", replace, &["update"]),
        ("terraform_data.kept", replace, &["no-op"]),
        ("terraform_data.deleted", &["delete"], &["delete"]),
    ] {
        assert_eq!(actions(preview, address), Some(json!(approved)), "{address}");
        assert_eq!(actions(planned, address), Some(json!(expected)), "{address}");
    }
    assert_eq!(actions(preview, "data.terraform_remote_state.deferred"), Some(json!(["read"])));
    assert_eq!(change_of(planned, "terraform_data.reader").unwrap()["after"]["input"], "read");
    assert_eq!(preview["output_changes"]["set"]["after"][0], "m");
    assert_eq!(planned["output_changes"]["set"]["after"], json!(["a", "m"]));
    assert_eq!(planned["output_changes"]["set"]["actions"], json!(["create"]));
}

fn change_of<'a>(plan: &'a Value, address: &str) -> Option<&'a Value> {
    let resources = plan["resource_changes"].as_array().unwrap();
    Some(&resources.iter().find(|resource| resource["address"] == address)?["change"])
}

/// Edits put this in values and in keys below the top level. No difference may show it.
const SECRET: &str = "hunter2";

/// The final plan with one thing changed.
struct Edit {
    what: String,
    plan: Value,
    is_within: bool,
}

fn edits(preview: &Value, planned: &Value) -> Vec<Edit> {
    let mut random = StdRng::seed_from_u64(1);
    let mut edits = Vec::new();
    let mut add = |pointer: &str, what: &str, is_within, edit: &mut dyn FnMut(&mut Value)| {
        let mut plan = planned.clone();
        edit(plan.pointer_mut(pointer).unwrap());
        edits.push(Edit { what: format!("{what} at {pointer}"), plan, is_within });
    };
    add("", "a new part", false, &mut |plan| plan["novel"] = json!([SECRET]));
    add("/variables/size/value", "another value", false, &mut |value| *value = json!(SECRET));

    // Each change that does something: where it is, and the approved change.
    let mut changes = Vec::new();
    for (index, resource) in planned["resource_changes"].as_array().unwrap().iter().enumerate() {
        let pointer = format!("/resource_changes/{index}");
        add(&pointer, "a new member", false, &mut |resource| resource["novel"] = json!(SECRET));
        if resource["mode"] == "data" || resource["change"]["actions"] == json!(["no-op"]) {
            continue;
        }
        for name in ["address", "deposed", "previous_address", "provider_name"] {
            add(&pointer, name, false, &mut |resource| resource[name] = json!("other"));
        }
        add("/resource_changes", "one more resource", false, &mut |resources| {
            let mut copy = resource.clone();
            copy["address"] = json!("terraform_data.extra");
            resources.as_array_mut().unwrap().push(copy);
        });
        if resource["change"]["actions"] == json!(["create"]) {
            add("/resource_changes", "a create less", false, &mut |resources| {
                resources.as_array_mut().unwrap().remove(index);
            });
        }
        let approved = change_of(preview, resource["address"].as_str().unwrap()).unwrap();
        changes.push((format!("{pointer}/change"), approved));
    }
    for (name, change) in planned["output_changes"].as_object().unwrap() {
        if change["actions"] != json!(["no-op"]) {
            changes.push((format!("/output_changes/{name}"), &preview["output_changes"][name]));
        }
    }

    for (pointer, approved) in changes {
        let change = planned.pointer(&pointer).unwrap();
        let mut others = vec![json!(["delete"]), json!(["create", "delete"]), json!(["adopt"])];
        others.retain(|actions| *actions != change["actions"]);
        let actions = others.choose(&mut random).unwrap();
        add(&pointer, "other actions", false, &mut |change| change["actions"] = actions.clone());
        add(&pointer, "a new member", false, &mut |change| change["novel"] = json!(SECRET));
        let before = parts(&change["before"]).choose(&mut random).unwrap().clone();
        add(&format!("{pointer}/before{before}"), "drift", false, &mut |old| *old = json!(SECRET));

        for path in parts(&change["after"]) {
            let place = format!("{pointer}/after{path}");
            let value = planned.pointer(&place).unwrap();
            // The members of these two sets have other positions in the approved plan.
            if path.starts_with("/source/") || place.starts_with("/output_changes/set/after/") {
                if value == "m" {
                    add(&place, "another member", false, &mut |value| *value = json!(SECRET));
                }
                continue;
            }
            let was_unknown = is_unknown(&approved["after_unknown"], &path);
            add(&place, "another value", was_unknown, &mut |value| *value = json!(SECRET));
            add(&pointer, &format!("unknown {path}"), was_unknown, &mut |change| {
                mark_unknown(change, &path);
            });
            if value.is_array() {
                add(&place, "one more item", was_unknown, &mut |items| {
                    items.as_array_mut().unwrap().push(json!(SECRET));
                });
                // A set may lose a member that was unknown, so this drops the last and known one.
                add(&place, "an item less", was_unknown, &mut |items| {
                    items.as_array_mut().unwrap().pop();
                });
            }
            if let Some(members) = value.as_object() {
                let key = if path.is_empty() { "novel" } else { SECRET };
                add(&place, "one more key", was_unknown, &mut |object| object[key] = json!(1));
                let key = members.keys().nth(random.gen_range(0..members.len())).unwrap();
                add(&place, "a key less", was_unknown, &mut |object| {
                    object.as_object_mut().unwrap().remove(key);
                });
            }
        }
    }
    edits
}

/// The JSON pointers of a value itself and of all that is in it.
fn parts(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        Value::Object(members) => members.keys().cloned().zip(members.values()).collect(),
        _ => Vec::new(),
    };
    let mut pointers = vec![String::new()];
    for (step, child) in children {
        pointers.extend(parts(child).iter().map(|rest| format!("/{step}{rest}")));
    }
    pointers
}

/// Whether the marks call this part unknown, or a part that holds it.
fn is_unknown(marks: &Value, path: &str) -> bool {
    marks.pointer(path) == Some(&json!(true))
        || path.rsplit_once('/').is_some_and(|(parent, _)| is_unknown(marks, parent))
}

fn mark_unknown(change: &mut Value, path: &str) {
    // The engines leave out the marks of known parts, so this first spells all of them out.
    let mut marks = change["after"].clone();
    for part in parts(&marks) {
        let mark = marks.pointer_mut(&part).unwrap();
        if !mark.is_array() && !mark.is_object() {
            *mark = json!(is_unknown(&change["after_unknown"], &part));
        }
    }
    for (name, mark) in change["after_unknown"].as_object().into_iter().flatten() {
        if *mark == true {
            marks[name] = json!(true);
        }
    }
    *marks.pointer_mut(path).unwrap() = json!(true);
    change["after_unknown"] = marks;
}
