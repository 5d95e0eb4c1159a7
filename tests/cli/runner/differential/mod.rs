//! Seeded configurations that read files in many ways and places, planned by us and natively.

mod layouts;
mod programs;
mod reads;
mod steps;

use layouts::{LAYOUTS, ROOT};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use reads::{READS, SPELLINGS};
use serde_json::Value;
use support::{Outcome, describe_tree, fixture::*, provider};

with_both_engines!(every_read_gives_what_it_gives_natively);

/// Each way to read meets each layout. The seed picks how the path is spelled, and whether the root
/// or its child reads. `TEST_SEED=<number>` tries other picks.
fn every_read_gives_what_it_gives_natively(context: &CliContext) {
    let seed = seed();
    let mut random = StdRng::seed_from_u64(2 * seed + u64::from(context.engine == "tofu"));
    let (mut main, mut child, mut call) = (String::new(), String::new(), String::new());
    let mut root = Module::new().dep("@deps").dep("//lib/reader:module");
    let mut descriptions = Vec::new();

    for layout in LAYOUTS {
        for read in READS.iter().filter(|read| read.can_read(*layout)) {
            let name = format!("case{}", descriptions.len());
            let dir = layout.write(context, &name);
            if let Some(file) = layout.declared_file(&name) {
                root = root.data(&file);
            }
            let spelling = SPELLINGS.choose(&mut random).unwrap();
            let (blocks, path) = spelling.write(context, &name, &dir);
            main += &blocks;
            let is_in_child = *[true, false].choose(&mut random).unwrap();
            if is_in_child {
                child += &format!("variable \"{name}\" {{}}\n");
                child += &read.blocks(&name, &format!("var.{name}"));
                call += &format!("{name} = {path}\n");
                main += &format!("output \"{name}\" {{ value = module.reader.{name} }}\n");
            } else {
                main += &read.blocks(&name, &path);
            }
            descriptions.push(format!(
                "{name}: {} in {layout:?}, by {path}, in the child: {is_in_child}",
                read.name
            ));
        }
    }
    main += &format!("module \"reader\" {{\nsource = \"../../lib/reader\"\n{call}}}\n");
    context.hub("deps", Hub::new().lock(&format!("//{ROOT}:.terraform.lock.hcl")));
    context.root("lib/reader", &child, Module::new());
    context.root(ROOT, &main, root);
    context.lock(ROOT, [provider("archive"), provider("local")]);
    Outcome::of(&mut context.command("git", "init")).passes();

    let target = format!("//{ROOT}:run");
    let plan = context.home.path().join("plan");
    let [make, show] =
        ["plan -out=", "show -json "].map(|line| format!("{line}{}", plan.display()));
    context.build(&target);
    let before = describe_tree(&context.workspace);
    context.run(&target, &make).passes();
    let ours = planned_outputs(&context.run(&target, &show));
    assert!(describe_tree(&context.workspace) == before, "the run has changed the checkout");

    context.native(ROOT, "init").passes();
    context.native(ROOT, &make).passes();
    let native = planned_outputs(&context.native(ROOT, &show));
    let mut differences = String::new();
    for (index, description) in descriptions.iter().enumerate() {
        let [ours, native] = [&ours, &native].map(|plan| &plan[format!("case{index}")]["after"]);
        assert!(!native.is_null(), "{description} has no value");
        if ours != native {
            differences += &format!("{description}\n  ours:   {ours}\n  native: {native}\n");
        }
    }
    assert!(differences.is_empty(), "with the seed {seed}:\n{differences}");
}

fn planned_outputs(shown: &Outcome) -> Value {
    serde_json::from_str::<Value>(&shown.passes().stdout).unwrap()["output_changes"].take()
}

fn seed() -> u64 {
    std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}
