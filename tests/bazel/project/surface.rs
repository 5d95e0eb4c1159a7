//! Everything that users of the releases can type is still there. Additions are free.
//!
//! Each `surface.txt` in `tests/released` has one line for each such thing, whose first word is its kind.

use super::doc_extract::{BEHIND_MACROS, Message};
use crate::context::{BazelContext, QUERY_FAILED};
use std::collections::BTreeSet;
use support::{
    Outcome, files_below, provider, released,
    remote_modules::{call, publish},
};

const ENGINES: [&str; 2] = ["terraform", "tofu"];

/// The kinds of line that Bazel can confirm without running anything.
const KINDS_OF_NAME: [&str; 8] =
    ["symbol", "tag", "attribute", "parameter", "optional", "field", "label", "repository"];

#[test]
fn every_released_symbol_attribute_and_label_exists() {
    let context = &BazelContext::new("terraform");
    let mut tags = String::new();
    for engine in ENGINES {
        tags += &format!(
            "{engine}.deps(name = '{engine}_deps', lock = '//app:.terraform.lock.hcl')\n\
             {engine}.discover(name = '{engine}_discovered')\n\
             use_repo({engine}, '{engine}', '{engine}_toolchains', '{engine}_deps', '{engine}_discovered')\n"
        );
    }
    context.tags(&tags);
    context.write("app/main.tf", "");
    context.lock("app", [provider("null")]);

    let mut current = BTreeSet::new();
    add_symbols(context, &mut current);
    add_labels(context, &mut current);

    let mut missing = Vec::new();
    for kind in KINDS_OF_NAME {
        missing.extend(released::surface(kind).iter().map(|rest| format!("{kind} {rest}")));
    }
    // The changelog tells of this new default.
    current
        .extend(ENGINES.map(|engine| format!("optional {engine}_module disposable_state = True")));
    missing.retain(|line| !current.contains(line));
    assert!(missing.is_empty(), "the release has these, and users may rely on them: {missing:#?}");
}

/// What each public `.bzl` file exports, with the attributes of its rules and tags.
pub fn add_symbols(context: &BazelContext, lines: &mut BTreeSet<String>) {
    let mut files = Vec::new();
    let mut build = String::new();
    for engine in ENGINES {
        for file in files_below(&testkit::checkout().join(engine)) {
            if let Some(name) = file.strip_suffix(".bzl")
                && !name.contains('/')
            {
                let label = format!("@rules_terraform//{engine}:{name}");
                build += &extraction(files.len(), &format!("{label}.bzl"), &format!("{label}_bzl"));
                files.push(Some(format!("{label}.bzl")));
            }
        }
        for (rule, file) in BEHIND_MACROS {
            let rule = format!("{engine}_{rule}");
            let load =
                format!("load('@rules_terraform//terraform/private:{file}', _rule = '{rule}')");
            context.write(&format!("{rule}.bzl"), &format!("{load}\n{rule} = _rule\n"));
            let library = format!("@rules_terraform//{engine}:defs_bzl");
            build += &extraction(files.len(), &format!("{rule}.bzl"), &library);
            files.push(None);
        }
    }
    let units = "@rules_terraform//terragrunt:defs";
    build += &extraction(files.len(), &format!("{units}.bzl"), &format!("{units}_bzl"));
    files.push(Some(format!("{units}.bzl")));
    context.write("BUILD.bazel", &build);
    let outputs: Vec<_> = (0..files.len()).map(|n| format!("//:extract{n}.textproto")).collect();
    context.build(&outputs.join(" "));

    for (number, public_file) in files.iter().enumerate() {
        let text = context.read(&format!("bazel-bin/extract{number}.textproto"));
        let module = Message::read("", &mut text.lines());
        for (kind, name_field) in [
            ("rule_info", "rule_name"),
            ("func_info", "function_name"),
            ("aspect_info", "aspect_name"),
            ("provider_info", "provider_name"),
            ("module_extension_info", "extension_name"),
        ] {
            for symbol in module.all(kind) {
                let name = symbol.get(name_field);
                if let Some(file) = public_file {
                    lines.insert(format!("symbol {file} {name}"));
                }
                add_attributes(name, symbol, lines);
                for tag in symbol.all("tag_class") {
                    let tag_name = format!("{name}.{}", tag.get("tag_name"));
                    lines.insert(format!("tag {tag_name}"));
                    add_attributes(&tag_name, tag, lines);
                }
            }
        }
    }
}

fn extraction(number: usize, file: &str, library: &str) -> String {
    format!(
        "starlark_doc_extract(name = 'extract{number}', src = '{file}', deps = ['{library}'])\n"
    )
}

/// Being optional is a line of its own, so that a required attribute may become optional.
fn add_attributes(owner: &str, symbol: &Message, lines: &mut BTreeSet<String>) {
    for attribute in symbol.all("attribute") {
        let name = attribute.get("name");
        lines.insert(format!("attribute {owner} {name} {}", attribute.get("type")));
        if attribute.get("mandatory") != "true" {
            lines.insert(format!("optional {owner} {name} = {}", attribute.get("default_value")));
        }
    }
    for parameter in symbol.all("parameter") {
        let (name, default) = (parameter.get("name"), parameter.get("default_value"));
        lines.insert(format!("parameter {owner}() {name}"));
        if !default.is_empty() {
            lines.insert(format!("optional {owner}() {name} = {default}"));
        }
    }
    for field in symbol.all("field_info") {
        lines.insert(format!("field {owner} {}", field.get("name")));
    }
}

/// The targets that a user's package can see, and the repositories of the extensions.
fn add_labels(context: &BazelContext, lines: &mut BTreeSet<String>) {
    let mut patterns = vec!["@rules_terraform//terragrunt:*".to_owned()];
    for engine in ENGINES {
        patterns.push(format!("@rules_terraform//{engine}:*"));
        patterns.push(format!("@rules_terraform//{engine}/gazelle:*"));
        for suffix in ["", "_toolchains", "_deps", "_discovered"] {
            patterns.push(format!("@{engine}{suffix}//..."));
        }

        let extension = format!("rules_terraform++{engine}+");
        let mapping = context.bazel(&format!("mod dump_repo_mapping {extension}{engine}"));
        let mapping: serde_json::Map<_, _> =
            serde_json::from_str(&mapping.passes().stdout).unwrap();
        for (name, canonical) in mapping {
            if canonical.as_str().unwrap().starts_with(&extension) {
                lines.insert(format!("repository {name}"));
            }
        }
    }
    let labels = context.bazel(&format!("query 'visible(//:extract0, {})'", patterns.join(" + ")));
    lines.extend(labels.passes().stdout.lines().map(|label| format!("label {label}")));
}

#[test]
fn every_released_flag_is_accepted() {
    let context = &BazelContext::new("terraform");
    context.write("main.tf", "");
    let mut build = String::new();
    for engine in ENGINES {
        build += &format!(
            "load('@rules_terraform//{engine}:defs.bzl', '{engine}_binary', '{engine}_module', '{engine}_providers_lock', '{engine}_stack')\n\
             {engine}_module(name = '{engine}_module', srcs = ['main.tf'])\n\
             {engine}_binary(name = '{engine}_binary', root = '{engine}_module')\n\
             {engine}_providers_lock(name = '{engine}_providers_lock', target = '{engine}_module', output = '{engine}.hcl')\n\
             {engine}_stack(name = '{engine}_stack', binaries = ['{engine}_binary'])\n"
        );
    }
    context.write("BUILD.bazel", &build);

    let lines = released::surface("flag");
    let uses: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap()).collect();
    let targets: BTreeSet<_> = uses.iter().map(|(target, _)| *target).collect();
    context.build(&Vec::from_iter(targets.iter().copied()).join(" "));

    // With `-help` at the end, a program reads its arguments and then does nothing.
    let run = |target: &str, arguments: &str| {
        let path = match target.strip_prefix("@rules_terraform//") {
            Some(rest) => format!("external/rules_terraform+/{}", rest.replace(':', "/")),
            None => target.replace("//:", ""),
        };
        Outcome::of(&mut context.binary(&path, &format!("{arguments} -help")))
    };
    for target in targets {
        // For a stack, the code 2 means that a plan has changes.
        let code = if target.ends_with("stack") { 1 } else { 2 };
        run(target, "-never-a-flag").exits(code).says("never-a-flag");
    }
    for (target, arguments) in uses {
        run(target, arguments).passes();
    }
}

#[test]
fn every_released_variable_has_its_effect() {
    let context = &BazelContext::new("tofu");
    publish(context, "surface/m/null", "1.0.0", "# 1");
    context.hub("deps", "root = '//app:main.tf'");
    let main = call("m", "surface/m/null", "") + "resource \"terraform_data\" \"a\" {}\n";
    context.root("app", &main, "deps = ['@deps'], disposable_state = True");
    context.write_script("app/check.sh", "echo checking $RULES_TERRAFORM_TARGET; exit 1");
    context.add_targets(
        "app",
        "$E_binary(name = 'checked', root = ':module', plan_checks = ['check.sh'])",
    );
    context.build("//app:run");

    for name in released::surface("variable") {
        match name.as_str() {
            "RULES_TERRAFORM_EVIDENCE" | "RULES_TERRAFORM_STATE_DIR" => {
                let dir = context.scratch.path().join(&name);
                context.run(&format!("{name}={} apply -auto-approve", dir.display())).passes();
                assert!(!files_below(&dir).is_empty(), "nothing was written to {name}");
            }
            "RULES_TERRAFORM_APPROVED_BY" => {
                let variables = format!("{name}=reviewer RULES_TERRAFORM_EVIDENCE=approved");
                context
                    .bazel(&format!("{variables} run //app:run -- apply -auto-approve"))
                    .passes();
                let files = files_below(&context.path("approved"));
                let file = files.iter().find(|file| file.ends_with("driver_result.json")).unwrap();
                assert!(context.read(&format!("approved/{file}")).contains("\"reviewer\""));
            }
            "RULES_TERRAFORM_TARGET" => {
                context
                    .bazel("run //app:checked -- apply -auto-approve")
                    .fails()
                    .says("checking //app:checked");
            }
            "RULES_TERRAFORM_UPGRADE" => {
                publish(context, "surface/m/null", "2.0.0", "# 2");
                context.bazel(&format!("{name}=1 query @deps")).passes().says("1.0.0 -> 2.0.0");
            }
            "RULES_TERRAFORM_CARGO" | "RULES_TERRAFORM_TOOLS" => {
                context
                    .bazel(&format!("RULES_TERRAFORM_TOOLS= {name}=/nowhere query @deps"))
                    .exits(QUERY_FAILED)
                    .says(&format!("{name} names /nowhere"));
            }
            _ => panic!("no case tries {name}"),
        }
    }
}
