//! `terraform_pins.json` and `tofu_pins.json`.

use super::{lock_with, plan, resolve, resolve_request, write_app, write_roots};
use serde_json::{Value, json};
use support::{
    GitRepository, Outcome,
    fixture::CliContext,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

with_both_engines!(it_starts_from_the_facts_and_then_outlasts_and_beats_them);

const FILE: &str = "$E_pins.json";

fn lock(context: &CliContext, action: &str) -> String {
    lock_with(context, action, resolve_request(context))
}

fn release(context: &CliContext, name: &str, version: &str) {
    publish(context, &format!("acme/{name}/null"), version, &text_output(version));
}

fn uses(name: &str) -> String {
    call_and_show(name, &format!("acme/{name}/null"), "version = \"~> 1.0\"")
}

fn without_hashes(text: &str) -> String {
    regex_lite::Regex::new(r#"sha256-[^"]+"#).unwrap().replace_all(text, "[HASH]").into_owned()
}

fn it_starts_from_the_facts_and_then_outlasts_and_beats_them(context: &CliContext) {
    release(context, "vpc", "1.0.0");
    let repository = GitRepository::new(context, "acme/branch");
    repository.commit(&[("main.tf", &(text_output("old") + &uses("vpc")))]);
    write_app(context, &(uses("vpc") + &call_and_show("git", "github.com/acme/branch", "")));
    context.build("//app:run");
    assert!(!context.path(FILE).exists());

    release(context, "vpc", "1.1.0");
    repository.commit(&[("main.tf", &text_output("new"))]);
    context.requests();
    snapshot!(context, lock(context, "write"), @r"wrote [ENGINE]_pins.json; commit it");
    assert_eq!(context.requests(), [""; 0]);
    snapshot!(context, without_hashes(&context.read(FILE)), @r#"
    {
      "dependency git::https://github.com/acme/branch.git": {"calls":{".":[{"source":"acme/vpc/null","version":"~> 1.0"}]},"commit":"[ID]"},

      "dependency [HOST]/acme/vpc/null 1.0.0": {"calls":{".":[]},"integrity":"[HASH]"},

      "dependency [HOST]/acme/vpc/null ~> 1.0 (version)": "1.0.0",

      "format": 1
    }
    "#);
    assert_eq!(context.facts(), json!({"format": 1, "has_file": true}));

    // Another version of Bazel drops the facts.
    context.set_facts(Value::Null);
    plan(context).passes().says("vpc = \"1.0.0\"").says("git = \"old\"");
    let key = context.expand("$HOST/acme/vpc/null ~> 1.0");
    context.set_facts(json!({"format": 1, "versions": {key: "1.1.0"}}));
    plan(context).passes().says("vpc = \"1.0.0\"");
    assert_eq!(context.requests(), [""; 0]);

    let mut upgrade = resolve_request(context);
    upgrade["upgrade"] = true.into();
    resolve(context, &upgrade);
    context.set_facts(Value::Null);
    plan(context).passes().says("vpc = \"1.1.0\"").says("git = \"new\"");
    release(context, "vpc", "1.2.0");
    lock(context, "upgrade");
    plan(context).passes().says("vpc = \"1.2.0\"");
    assert!(!context.read(FILE).contains("1.1.0"));
}

#[test]
fn a_check_changes_nothing_and_names_each_difference() {
    let context = &CliContext::new("terraform");
    write_app(context, "");
    assert_eq!([lock(context, "check"), lock(context, "write")], ["", ""]);
    assert!(!context.path(FILE).exists());

    ["a", "b"].iter().for_each(|name| release(context, name, "1.0.0"));
    write_app(context, &uses("a"));
    snapshot!(context, lock(context, "check"), @r"
    error: [ENGINE]_pins.json does not exist
        missing: dependency [HOST]/acme/a/null 1.0.0
        missing: dependency [HOST]/acme/a/null ~> 1.0 (version)
      fix: bazel run @rules_terraform//[ENGINE]:lock
    ");
    assert!(!context.path(FILE).exists() && context.facts().is_null());

    lock(context, "write");
    let before = (context.read(FILE), context.facts());
    release(context, "a", "1.1.0");
    assert_eq!(lock(context, "check"), "");
    write_app(context, &(uses("b") + &uses("typo")));
    snapshot!(context, lock(context, "check"), @r#"
    error: app/main.tf:9: cannot fetch "acme/typo/null": [HOST]/acme/typo/null is not in the registry
      fix: correct the source, or if the module is private, get a token for [HOST].
           Any edit to the calling module's files makes Bazel look again
    error: [ENGINE]_pins.json is out of date
        missing: dependency [HOST]/acme/b/null 1.0.0
        missing: dependency [HOST]/acme/b/null ~> 1.0 (version)
      fix: bazel run @rules_terraform//[ENGINE]:lock
    "#);
    write_app(context, &uses("b"));
    snapshot!(context, lock(context, "check"), @r"
    error: [ENGINE]_pins.json is out of date
        missing: dependency [HOST]/acme/b/null 1.0.0
        missing: dependency [HOST]/acme/b/null ~> 1.0 (version)
        unused:  dependency [HOST]/acme/a/null 1.0.0
        unused:  dependency [HOST]/acme/a/null ~> 1.0 (version)
      fix: bazel run @rules_terraform//[ENGINE]:lock
    ");
    write_app(context, "module {");
    snapshot!(context, lock(context, "check"), @"
    error: app/main.tf:1: syntax error: this block is never closed
      fix: mend the file there, then run the command again
    ");
    assert_eq!((context.read(FILE), context.facts()), before);
}

#[test]
fn a_build_never_writes_it_and_holds_new_pins_as_facts() {
    let context = &CliContext::new("terraform");
    ["a", "b"].iter().for_each(|name| release(context, name, "1.0.0"));
    write_app(context, &uses("a"));
    lock(context, "write");
    let before = context.read(FILE);

    write_app(context, &(uses("a") + &uses("b")));
    context.take_fetch_messages();
    context.build("//app:run");
    snapshot!(context, context.take_fetch_messages(), @r"rules_terraform: [ENGINE]_pins.json lacks some pins; add them with: bazel run @rules_terraform//[ENGINE]:lock");
    assert_eq!(context.read(FILE), before);
    assert!(!context.facts().to_string().contains("acme/a/"));

    release(context, "b", "1.1.0");
    lock(context, "write");
    assert!(context.read(FILE).contains("acme/b/null ~> 1.0 (version)\": \"1.0.0\""));

    context.remove(FILE);
    context.failed_build("//app:run").says(&context.expand("$E_pins.json is gone"));
    lock(context, "write");
    assert!(context.read(FILE).contains("acme/b/null ~> 1.0 (version)\": \"1.1.0\""));
    context.build("//app:run");
}

#[test]
fn the_file_keeps_its_byte_order_mark_and_its_line_ends() {
    let context = &CliContext::new("terraform");
    release(context, "a", "1.0.0");
    release(context, "b", "1.0.0");
    write_app(context, &uses("a"));
    lock(context, "write");
    context.write(FILE, &format!("\u{feff}{}", context.read(FILE).replace('\n', "\r\n")));
    write_app(context, &(uses("a") + &uses("b")));
    lock(context, "write");
    let pins = context.read(FILE);
    assert!(pins.starts_with('\u{feff}') && pins.contains("acme/b/null"), "{pins}");
    assert_eq!(pins.matches("\r\n").count(), pins.matches('\n').count());
}

#[test]
fn an_outage_or_a_typo_loses_no_pin_and_an_ignored_file_is_refused() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_DISCOVERY_RETRY", "0");
    release(context, "a", "1.0.0");
    write_app(context, &uses("a"));
    context.write(".gitignore", "*.json\n");
    snapshot!(context, lock(context, "write"), @r"
    error: .gitignore:1: git ignores [ENGINE]_pins.json, so CI would never see it
      fix: add the line ![ENGINE]_pins.json after that one
    ");
    assert!(context.facts()["versions"].is_object());
    context.remove(".gitignore");
    lock(context, "write");
    let before = context.read(FILE);

    context.remote.intercept(|_| Some(Response::status(503)));
    snapshot!(context, lock(context, "upgrade"), @r#"
    [ENGINE]_pins.json is up to date
    error: app/main.tf:2: cannot fetch "acme/a/null": GET [URL]/v1/modules/acme/a/null/versions failed: 503 Service Unavailable (attempt 1)
      fix: run the command again once the host can be reached; nothing was recorded.
           If an external module supplies it, list its source in the hub's external
    "#);
    context.remote.intercept(|_| None);
    for main in [uses("typo"), call("a", "gti::https://h.test/r", ""), "modul \"a\" {}".to_owned()]
    {
        write_app(context, &main);
        lock(context, "write");
    }
    let mut misspelt = resolve_request(context);
    misspelt["tags"][0]["dirs"] = json!(["apps"]);
    misspelt["tags"][0]["roots"] = json!([]);
    lock_with(context, "write", misspelt);
    assert_eq!(context.read(FILE), before);
}

#[test]
fn deleting_an_entry_pins_that_package_afresh() {
    let context = &CliContext::new("terraform");
    let url = serve_zip(context, "latest.zip", &[("main.tf", &text_output("before"))]);
    write_app(context, &call_and_show("m", &url, ""));
    lock(context, "write");
    serve_zip(context, "latest.zip", &[("main.tf", &text_output("after"))]);
    context.failed_build("//app:run").says("delete the package's entry from terraform_pins.json");
    let text = context.read(FILE);
    context.edit(FILE, text.lines().find(|line| line.contains(&url)).unwrap(), "");
    plan(context).passes().says("m = \"after\"");
}

#[test]
fn it_pins_the_checksums_of_a_release_that_the_rules_do_not_know() {
    let context = &CliContext::new("tofu");
    write_app(context, "");
    let request = || {
        let mut request = resolve_request(context);
        request["checksums"] = serde_json::json!({});
        request
    };
    lock_with(context, "write", request());
    snapshot!(context, context.read(FILE), @r#"
    {
      "checksums [ENGINE] [ENGINE VERSION]": {"[PLATFORM]":"[ID]"},

      "format": 1
    }
    "#);
    context.set_facts(Value::Null);
    context.remote.take_requests();
    assert_eq!(lock_with(context, "check", request()), "");
    assert!(context.remote.take_requests().is_empty());
    // A later release of the rules ships these checksums.
    assert_eq!(lock(context, "check"), "");
}

/// Commits a root that uses `base`, then a branch for each side, and merges them.
fn merge(context: &CliContext, settings: &str, sides: [&dyn Fn(); 2]) -> Outcome {
    let git = |line: &str| {
        let line = format!("-c user.name=test -c user.email=test@example.com {settings} {line}");
        Outcome::of(&mut context.command("git", &line))
    };
    let commit = || {
        lock(context, "write");
        git("add --all").passes();
        git("commit --message pins").passes();
    };
    context.write(".gitignore", "bazel-*\n");
    git("init --initial-branch=main").passes();
    commit();
    for (branch, change) in ["theirs", "ours"].iter().zip(sides) {
        git(&format!("checkout -b {branch} main")).passes();
        change();
        commit();
    }
    git("merge --no-edit theirs")
}

#[test]
fn branches_that_change_different_pins_merge_cleanly() {
    let context = &CliContext::new("terraform");
    ["a", "m", "z"].iter().for_each(|name| release(context, name, "1.0.0"));
    write_app(context, &uses("m"));
    let add = |name: &str| context.write(&format!("app/{name}.tf"), &uses(name));
    merge(context, "", [&|| add("a"), &|| add("z")]).passes();
    assert_eq!(lock(context, "check"), "");
}

#[test]
fn a_conflict_stops_only_what_needs_a_pin_and_is_mended_with_both_sides() {
    for (style, attributes) in [("merge", ""), ("diff3", ""), ("merge", "*.json merge=union")] {
        let context = &CliContext::new("terraform");
        ["a", "b", "c"].iter().for_each(|name| release(context, name, "1.0.0"));
        write_roots(context, &[("app", uses("a")), ("plain", String::new())]);
        context.write(".gitattributes", attributes);
        // Each side adds a module next to the other's, and both upgrade a third.
        let change = |name: &str, version: &str| {
            context.write(&format!("app/{name}.tf"), &uses(name));
            release(context, "a", version);
            lock(context, "upgrade");
        };
        let sides: [&dyn Fn(); 2] = [&|| change("b", "1.1.0"), &|| change("c", "1.2.0")];
        let merged = merge(context, &format!("-c merge.conflictStyle={style}"), sides);
        merged.exits(i32::from(attributes.is_empty()));
        ["a", "b", "c"].iter().for_each(|name| release(context, name, "1.9.0"));

        context.build("//plain:run");
        let refusal = context.failed_build("//app:run");
        refusal.says("terraform_pins.json:").says("the pins have a merge conflict");
        refusal
            .says("fix: to keep those of both sides: bazel run @rules_terraform//terraform:lock");
        assert!(lock(context, "check").contains("merge conflict"));

        let report = lock(context, "write");
        assert!(report.contains("kept 1.2.0 and dropped 1.1.0 for dependency"), "{report}");
        plan(context).passes().says("a = \"1.2.0\" + b = \"1.0.0\" + c = \"1.0.0\"");
        assert_eq!(lock(context, "check"), "");
    }
}

#[test]
fn it_reads_the_same_however_it_was_saved_and_damage_is_never_overwritten() {
    let context = &CliContext::new("terraform");
    release(context, "a", "1.0.0");
    write_app(context, &call("a", "acme/a/null", "version = \"~> 1.0\""));
    lock(context, "write");
    release(context, "a", "1.1.0");
    let clean = context.read(FILE);
    let pretty = format!("{:#}", serde_json::from_str::<Value>(&clean).unwrap());
    for text in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), pretty] {
        context.write(FILE, &text);
        assert_eq!(lock(context, "write"), "terraform_pins.json is up to date");
        assert_eq!(context.read(FILE), text);
    }

    let mut said = String::new();
    for text in [
        String::new(),
        clean.replace("\"1.0.0\",", "\"1.0.0\""),
        clean.replace("\"1.0.0\",", "1,"),
        clean.replace("\"dependency", "\"dependancy"),
        clean.replace("\"integrity", "\"integrety"),
        clean.replace("\"integrity", "\"commit\": \"abc123\", \"integrity"),
        clean.replace("\"format\": 1", "\"format\": 2"),
        clean.replace("\"1.0.0\",", "\"2.0.0\","),
    ] {
        context.write(FILE, &text);
        said += &context.failed_build("//app:run").stderr;
        lock(context, "write");
        assert_eq!(context.read(FILE), text);
    }
    snapshot!(context, said, @r#"
    error: [ENGINE]_pins.json:1: cannot fetch "acme/a/null": the pins cannot be read: EOF while parsing a value at line 1 column 0
      fix: correct the file, or restore it from version control
    error: [ENGINE]_pins.json:6: cannot fetch "acme/a/null": the pins cannot be read: expected `,` or `}` at line 6 column 3
      fix: correct the file, or restore it from version control
    error: [ENGINE]_pins.json:4: cannot fetch "acme/a/null": the pins cannot be read: invalid type: integer `1`, expected a string
      fix: correct the file, or restore it from version control
    error: [ENGINE]_pins.json:2: cannot fetch "acme/a/null": the pins cannot be read: "dependancy [HOST]/acme/a/null 1.0.0" is no kind of pin
      fix: correct the file, or restore it from version control
    error: [ENGINE]_pins.json:2: cannot fetch "acme/a/null": the pins cannot be read: "integrety" is no field of a pin
      fix: correct the file, or restore it from version control
    error: [ENGINE]_pins.json:2: cannot fetch "acme/a/null": the pins cannot be read: "abc123" is not a whole commit hash
      fix: correct the file, or restore it from version control
    error: [ENGINE]_pins.json:6: cannot fetch "acme/a/null": the file of pins was written by a newer rules_terraform
      fix: upgrade rules_terraform
    error: app/main.tf:2: cannot fetch "acme/a/null": [HOST]/acme/a/null ~> 1.0 is pinned at "2.0.0", which does not fit
      fix: correct or delete that entry in [ENGINE]_pins.json
    "#);
}

#[test]
fn a_commit_that_is_edited_by_hand_beats_the_integrity_beside_it() {
    let context = &CliContext::new("terraform");
    let repository = GitRepository::new(context, "acme/edited");
    let old = repository.commit(&[("main.tf", &text_output("old"))]);
    let new = repository.commit(&[("main.tf", &text_output("new"))]);
    repository.serve_archives(&["HEAD"]);
    write_app(context, &call_and_show("m", "github.com/acme/edited", ""));
    lock(context, "write");
    assert!(context.read(FILE).contains("integrity"));
    context.edit(FILE, &new, &old);
    // Bazel's cache would answer any URL with the archive that has the pinned checksum.
    let path = |commit: &str| format!("/github.com/acme/edited/archive/{commit}.tar.gz");
    let cached = context.remote.download(&format!("https:/{}", path(&new))).unwrap();
    context.remote.serve(&path(&old), Response::bytes(cached));
    plan(context).passes().says("m = \"old\"");
}

#[test]
fn an_upgrade_mends_an_archive_that_was_pinned_while_git_was_down() {
    let context = &CliContext::new("terraform");
    let repository = GitRepository::new(context, "acme/partial");
    let attributes = "*.txt export-ignore\n.git* export-ignore";
    let main = "output \"text\" { value = fileexists(\"${path.module}/a.txt\") }";
    repository.commit(&[("main.tf", main), ("a.txt", ""), (".gitattributes", attributes)]);
    repository.serve_archives(&["HEAD"]);
    write_app(context, &call_and_show("m", "github.com/acme/partial", ""));
    let away = repository.dir.with_file_name("away");
    fs_err::rename(&repository.dir, &away).unwrap();
    lock(context, "write");
    assert!(context.take_fetch_messages().contains("pinned unchecked"));
    fs_err::rename(&away, &repository.dir).unwrap();
    lock(context, "upgrade");
    plan(context).passes().says("m = true");
}
