//! `affected` against the native plans of many roots, each of which reads a file in its own way.

use super::{commit_all, git};
use crate::context::BazelContext;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use support::{Outcome, TOOLBOX, provider};

/// Each gives the output `read`. `DIR` is an expression for the directory `data/NAME`, which has `a.txt`.
const BOUNDED: [&str; 31] = [
    r#"locals { read = file("${DIR}/a.txt") }"#,
    r#"locals { read = filebase64sha256(format("%s/%s.txt", DIR, "a")) }"#,
    r#"locals { read = filemd5(join("/", [DIR, "a.txt"])) }"#,
    r#"locals { read = fileexists("${DIR}/new.txt") }"#,
    r#"locals { read = try(file("${DIR}/old.txt"), "gone") }"#,
    r#"locals { read = fileset(DIR, "*.txt") }"#,
    r#"locals { read = [for name in fileset(DIR, "**") : filesha1("${DIR}/${name}")] }"#,
    r#"locals { read = { for name in ["a"] : name => file("${DIR}/${name}.txt") } }"#,
    r#"locals { read = templatefile("${DIR}/a.txt", {}) }"#,
    r#"locals { read = templatefile("../../shared/page.tpl", { dir = DIR }) }"#,
    r#"locals { read = file("${DIR}/${trimspace(file("../../shared/name"))}") }"#,
    r#"locals { read = file("${DIR}/${jsondecode(file("../../shared/index.json")).name}") }"#,
    r#"locals { read = file(terraform.workspace == "default" ? "${DIR}/a.txt" : "../../README.md") }"#,
    r#"locals { read = file(lookup({ default = "${DIR}/a.txt" }, terraform.workspace)) }"#,
    r#"locals { read = file("${dirname("${DIR}/old.txt")}/a.txt") }"#,
    r#"locals { read = "%{for name in ["a"]}${file("${DIR}/${name}.txt")}%{endfor}" }"#,
    "locals {\nread = <<-END\n${file(\"${DIR}/a.txt\")}\nEND\n}",
    "locals {\nread = file(trimspace(<<-END\n${DIR}/a.txt\nEND\n))\n}",
    r#"locals { read = file("../../links/NAME/a.txt") }"#,
    r#"locals { read = file("../../links/NAME.again/a.txt") }"#,
    r#"locals { read = file("../../data/NAME/config/main.tf") }"#,
    "module \"reader\" {\nsource = \"../../reader\"\npath = \"${DIR}/a.txt\"\n}\nlocals { read = module.reader.read }",
    "module \"reader\" {\nfor_each = toset([\"a\"])\nsource = \"../../reader\"\npath = \"${DIR}/${each.key}.txt\"\n}\nlocals { read = module.reader }",
    "resource \"terraform_data\" \"a\" { input = filesha256(\"${DIR}/a.txt\") }\nlocals { read = terraform_data.a.input }",
    "data \"local_file\" \"a\" { filename = \"${DIR}/a.txt\" }\nlocals { read = data.local_file.a.content }",
    "data \"local_file\" \"a\" {\ncount = 1\nfilename = \"${DIR}/${[\"a\"][count.index]}.txt\"\n}\nlocals { read = data.local_file.a[*].id }",
    "data \"local_file\" \"a\" { filename = \"../../shared/name\" }\nlocals { read = file(\"${DIR}/${trimspace(data.local_file.a.content)}\") }",
    "data \"local_file\" \"a\" { filename = \"../../links/NAME/../NAME/a.txt\" }\nlocals { read = data.local_file.a.id }",
    "data \"archive_file\" \"a\" {\nfor_each = toset([\"NAME\"])\ntype = \"zip\"\nsource_dir = \"${path.module}/../../data/${each.key}\"\noutput_path = \"a.zip\"\n}\nlocals { read = data.archive_file.a[\"NAME\"].output_sha }",
    "data \"archive_file\" \"a\" {\ntype = \"zip\"\nsource_file = \"${DIR}/a.txt\"\noutput_path = \"a.zip\"\n}\nlocals { read = data.archive_file.a.output_sha }",
    "data \"archive_file\" \"a\" {\ntype = \"zip\"\noutput_path = \"a.zip\"\ndynamic \"source\" {\nfor_each = [\"a.txt\"]\ncontent {\nfilename = source.value\ncontent = file(\"${DIR}/${source.value}\")\n}\n}\n}\nlocals { read = data.archive_file.a.output_sha }",
];

const UNBOUNDED: [&str; 2] = [
    "data \"external\" \"a\" { program = [\"sh\", \"../../shared/read.sh\", \"NAME\"] }\nlocals { read = data.external.a.result }",
    "data \"local_file\" \"a\" { filename = \"../../shared/NAME\" }\nlocals { read = file(data.local_file.a.content) }",
];

/// What to declare, and the expression for `DIR`. `given` is set in a variable file.
const SPELLINGS: [(&str, &str); 7] = [
    ("", r#""../../data/NAME""#),
    ("locals { top = \"${path.module}/../..\" }", r#""${local.top}/data/NAME""#),
    ("", r#"abspath("${path.root}/../../data/NAME")"#),
    ("", r#""${dirname(dirname(path.cwd))}/data/${basename(path.cwd)}""#),
    ("variable \"dirs\" { default = { a = [\"../../data/NAME\"] } }", "var.dirs.a[0]"),
    ("", "var.given"),
    ("", r#"replace("..|..|data|NAME", "|", "/")"#),
];

fn write_root(context: &BazelContext, name: &str, main: &str, attributes: &str) {
    let main =
        format!("variable \"given\" {{}}\n{main}\noutput \"read\" {{ value = local.read }}\n");
    context.write(&format!("roots/{name}/main.tf"), &main.replace("NAME", name));
    context.write(
        &format!("roots/{name}/terraform.tfvars"),
        &format!("given = \"../../data/{name}\"\n"),
    );
    context.package(
        &format!("roots/{name}"),
        &format!(
            "$E_module(name = 'module', srcs = glob(['*.tf', '*.tf.json'], allow_empty = True), deps = ['//reader:module'])
             $E_binary(name = 'run', root = ':module', {attributes})"
        ),
    );
    for file in ["a.txt", "old.txt", "config/main.tf"] {
        context.write(&format!("data/{name}/{file}"), "# Before.\n");
    }
    context.write(&format!("shared/{name}"), &format!("../../data/{name}/a.txt"));
    context.link(&format!("links/{name}"), format!("../data/{name}"));
    context.link(&format!("links/{name}.again"), name);
}

fn change_data(context: &BazelContext, name: &str) {
    for file in ["a.txt", "new.txt", "config/main.tf"] {
        context.write(&format!("data/{name}/{file}"), "# After.\n");
    }
    context.write(&format!("data/{name}/more.tfvars"), "given = \"after\"\n");
    context.remove(&format!("data/{name}/old.txt"));
}

/// The seed picks how each path is spelled, and whose files change first. `TEST_SEED=<number>` tries other picks.
#[test]
fn each_root_whose_native_plan_changes_is_listed() {
    let seed = std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (context, mut random) = (BazelContext::new("terraform"), StdRng::seed_from_u64(seed));
    context.write(".gitignore", ".terraform*\n*.zip\n");
    context.write("README.md", "");
    context.write("shared/page.tpl", "${file(\"${dir}/a.txt\")}");
    context.write("shared/name", "a.txt\n");
    context.write("shared/index.json", "{\"name\": \"a.txt\"}");
    context.write(
        "shared/read.sh",
        "echo \"{\\\"a\\\": \\\"$(cat \"$(dirname \"$0\")/../data/$1/a.txt\")\\\"}\"\n",
    );
    context.write(
        "reader/main.tf",
        "variable \"path\" {}\noutput \"read\" { value = file(var.path) }\n",
    );
    context.package("reader", "$E_module(name = 'module', srcs = ['main.tf'])");

    // Each root, with the flags of its native plan.
    let (mut roots, mut unbounded) = (BTreeMap::new(), BTreeSet::new());
    for (at, way) in BOUNDED.iter().chain(&UNBOUNDED).enumerate() {
        let (name, (blocks, dir)) = (format!("r{at:02}"), SPELLINGS.choose(&mut random).unwrap());
        write_root(&context, &name, &format!("{blocks}\n{}", way.replace("DIR", dir)), "");
        unbounded.extend(Some(name.clone()).filter(|_| at >= BOUNDED.len()));
        roots.insert(name, "");
    }
    write_root(&context, "json", "", "");
    context.write(
        "roots/json/read.tf.json",
        r#"{"locals": {"read": "${file(\"${var.given}/a.txt\")}"}}"#,
    );
    let flag = "-var-file=../../data/flag/more.tfvars";
    write_root(
        &context,
        "flag",
        "locals { read = var.given }",
        &format!("env = {{'TF_CLI_ARGS_plan': '{flag}'}}"),
    );
    context.write("data/flag/more.tfvars", "");
    roots.extend([("json".to_owned(), ""), ("flag".to_owned(), flag)]);
    let external = TOOLBOX.extra_provider("EXTERNAL_PROVIDER", "external").unwrap();
    context.remote.publish_provider(&external).unwrap();
    for name in roots.keys() {
        let (dir, main) = (format!("roots/{name}"), context.read(&format!("roots/{name}/main.tf")));
        let used = ["local", "archive", "external"]
            .into_iter()
            .filter(|is| main.contains(&format!("data \"{is}")));
        let used = Vec::from_iter(
            used.map(|name| if name == "external" { &external } else { provider(name) }),
        );
        if !used.is_empty() || main.contains("module \"") {
            context.lock(&dir, used);
            context.native(&dir, "init").passes();
        }
    }
    git(&context, "init --quiet --initial-branch=main");
    commit_all(&context);

    let plans = || {
        let plan = |(name, flag): (&String, &&str)| {
            let planned = context
                .native(&format!("roots/{name}"), &format!("plan -no-color -lock=false {flag}"));
            let text = &planned.passes().stdout;
            (name.clone(), text[text.find("Changes to Outputs").unwrap()..].to_owned())
        };
        BTreeMap::from_iter(roots.iter().map(plan))
    };
    context.build("@rules_terraform//terraform:affected");
    let listed = || {
        let mut command =
            context.binary("external/rules_terraform+/terraform/affected", "-base=main -json");
        let answer: Value =
            serde_json::from_str(&Outcome::of(&mut command).passes().stdout).unwrap();
        let entry = |entry: &Value| {
            let name = entry["label"].as_str().unwrap().replace("//roots/", "").replace(":run", "");
            (name, entry["reasons"].to_string())
        };
        BTreeMap::from_iter(answer["affected"].as_array().unwrap().iter().map(entry))
    };
    let names = |listed: &BTreeMap<String, String>| BTreeSet::from_iter(listed.keys().cloned());

    let before = plans();
    context.write("data/r20/config/main.tf", "# An edit.\n");
    context.write("roots/r00/main.tf", &(context.read("roots/r00/main.tf") + "# An edit.\n"));
    assert_eq!(Vec::from_iter(names(&listed())), ["r00", "r20"], "seed {seed}");
    git(&context, "checkout --quiet -- data roots");

    // One half changes, and then the other. So each root is seen both listed and left out.
    let (first, second): (BTreeSet<_>, BTreeSet<_>) =
        roots.keys().cloned().partition(|_| *[true, false].choose(&mut random).unwrap());
    context.write("README.md", "An edit.\n");
    for half in [first, second] {
        half.iter().for_each(|name| change_data(&context, name));
        let found = listed();
        assert_eq!(names(&found), &half | &unbounded, "seed {seed}: {found:#?}");
        assert!(found["r31"].contains("roots/r31/main.tf:3 runs a program while planning"));
        assert!(found["r31"].contains("hermetic = True on //roots/r31:module"));
        commit_all(&context);
    }
    let after = plans();
    let unchanged = Vec::from_iter(roots.keys().filter(|name| before[*name] == after[*name]));
    assert_eq!(unchanged, [""; 0], "these roots do not read what has changed");
}
