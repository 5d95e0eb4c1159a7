//! Seeded expressions, evaluated by us and by the engine.

mod grammar;

use grammar::{DECLARATIONS, FILES, Grammar, HIDDEN};
use rand::{SeedableRng, rngs::StdRng};
use serde_json::Value;
use std::{collections::BTreeSet, rc::Rc};
use support::fixture::*;
use tf_config::{Assignments, DiskTree, Inputs, Loader, Scope};
use tf_protocol::Engine;

/// The functions whose results are never known. The manual lists them.
const NEVER_KNOWN: [&str; 7] =
    ["base64gzip", "bcrypt", "plantimestamp", "rsadecrypt", "sensitive", "timestamp", "uuid"];

/// What is asked of each expression `E`. JSON shows the value, and the comparisons show its type.
const QUESTIONS: [&str; 2] = [
    "[E]",
    "[for v in [E] : [try(v == tolist(v), 0), try(v == toset(v), 0), try(v == tomap(v), 0)]]",
];

with_both_engines!(every_value_that_we_give_is_the_engines);

/// Each form of the grammar is filled in four times. `TEST_SEED=<number>` tries other fillings.
fn every_value_that_we_give_is_the_engines(context: &CliContext) {
    let engine = if context.engine == "tofu" { Engine::Tofu } else { Engine::Terraform };
    let random = StdRng::seed_from_u64(2 * seed() + u64::from(engine == Engine::Tofu));
    let mut grammar = Grammar { random, lacking: engine.dialect().lacks_functions };
    let mut expressions = Vec::new();
    for form in grammar.all_forms() {
        expressions.extend([0, 0, 1, 3].map(|depth| grammar.fill(form, depth)));
    }

    // The engine gets each question within `try`, so that one apply answers all. We get it bare too.
    let (mut guarded, mut bare) = (String::new(), String::new());
    for (number, expression) in expressions.iter().enumerate() {
        for (kind, question) in QUESTIONS.iter().enumerate() {
            let question = format!("jsonencode({})", question.replace('E', expression));
            guarded += &format!(
                "output \"e{number}_{kind}\" {{\nvalue = try({question}, \"fails\")\n}}\n"
            );
            bare += &format!("output \"bare_e{number}_{kind}\" {{\nvalue = {question}\n}}\n");
        }
    }
    FILES.iter().for_each(|(name, text)| context.write(&format!("app/{name}"), text));
    context.write("hidden.tfvars", HIDDEN);
    context.write("app/main.tf", &format!("{DECLARATIONS}{guarded}"));
    context
        .native("app", "apply -auto-approve -var-file=../hidden.tfvars -state=../state")
        .passes();
    let state: Value = serde_json::from_str(&context.read("state")).unwrap();

    context.write("app/main.tf", &format!("{DECLARATIONS}{guarded}{bare}"));
    let module = Loader::new(engine, DiskTree(context.workspace.clone())).module("app");
    assert_eq!(module.problems, []);
    let scope = Scope::new(module, Inputs::Root(Rc::new(Assignments::default())), ".", "default");
    let ours = |name: &str| scope.string(&scope.module().outputs[name]["value"]);
    let (mut wrong, mut unknown, mut known) = (Vec::new(), Vec::new(), Vec::new());
    for (number, expression) in expressions.iter().enumerate() {
        for kind in 0..QUESTIONS.len() {
            let name = format!("e{number}_{kind}");
            let theirs = state["outputs"][&name]["value"].as_str().unwrap();
            let answers = [ours(&name), ours(&format!("bare_{name}"))];
            // A part that we do not know may fail the whole, although the value does not need it.
            if theirs == "fails" && answers[0].is_err() {
                continue;
            }
            if let Some(answer) = answers.iter().flatten().find(|answer| *answer != theirs) {
                wrong.push(format!(
                    "{expression}\n  question {kind}: {answer}, but natively {theirs}"
                ));
                break;
            }
            let uses_hidden = expression.contains("hidden") || expression.contains("partly");
            match &answers[1] {
                _ if kind > 0 || theirs == "fails" => {}
                Ok(_) => known.push(expression.as_str()),
                Err(_) if uses_hidden => {}
                Err(why) => unknown.push(format!("{expression}\n  {}", why.text())),
            }
        }
    }
    assert!(wrong.is_empty(), "with TEST_SEED={}:\n{}", seed(), wrong.join("\n"));
    println!("{} known, and {} unknown:\n{}", known.len(), unknown.len(), unknown.join("\n"));
    assert!(known.len() > 500 && known.len() > 12 * unknown.len());
    check_list_of_functions(context, &scope, engine);
}

/// Each of the engine's functions has a form in the grammar, or is known to be unknown.
fn check_list_of_functions(context: &CliContext, scope: &Scope, engine: Engine) {
    let listed = context.native("", "metadata functions -json");
    let listed: Value = serde_json::from_str(&listed.passes().stdout).unwrap();
    let names = listed["function_signatures"].as_object().unwrap().keys();
    let names = BTreeSet::from_iter(names.map(|name| name.trim_start_matches("core::")));
    let lacking = engine.dialect().lacks_functions;
    assert!(lacking.iter().all(|name| !names.contains(name)));

    let forms = Grammar { random: StdRng::seed_from_u64(0), lacking }.all_forms().join(" ");
    let manual = include_str!("../../../../docs/modules.md");
    for name in names {
        let place = scope.module().outputs["e0_0"]["value"].place();
        let call = tf_config::Expr::from_text(place, &format!("{name}()"));
        let why = scope.evaluate(&call).err().map(|why| why.text()).unwrap_or_default();
        if NEVER_KNOWN.contains(&name) {
            assert!(manual.contains(&format!("`{name}`")), "the manual does not list {name}");
        } else {
            assert!(forms.contains(&format!("{name}(")), "the grammar has no form for {name}");
            assert!(!why.contains("cannot be known"), "{why}");
        }
    }
}

fn seed() -> u64 {
    std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}
