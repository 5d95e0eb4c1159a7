//! Which roots a change affects.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use support::{Outcome, TOOLBOX, describe_tree, provider, snapshot};

const AFFECTED: &str = "run @rules_terraform//terraform:affected -- -base=main";

fn backend(name: &str) -> String {
    format!("terraform {{\n backend \"http\" {{ address = \"$URL/state/{name}\" }}\n}}\n")
}

/// `db` takes an output of `net`, and `dns` reads its state. `app` has a lock and a child. `old`, `web`
/// and `macro` stand alone. All is committed to main.
fn write_repository() -> BazelContext {
    let context = BazelContext::new("terraform");
    context.root("net", &(backend("net") + "output \"id\" { value = 1 }\n"), "");
    context.add_targets("net", "$E_output(name = 'id', binary = ':run')");
    context.root("db", &(backend("db") + "variable \"net\" {}\n"), "");
    context.edit(
        "db/BUILD.bazel",
        "name = 'run',",
        "name = 'run', inputs_from = {'net': '//net:id'},",
    );
    let read = "data \"terraform_remote_state\" \"net\" {\nbackend = \"http\"\nconfig = { address = \"$URL/state/net\" }\n}\n";
    context.root("dns", &(backend("dns") + read), "");

    context.write("lib/main.tf", "");
    context.package("lib", "$E_module(name = 'module', srcs = glob(['*.tf']))");
    let main = "module \"lib\" { source = \"../lib\" }\nresource \"null_resource\" \"a\" {}\n";
    context.app(&(backend("app") + main), &["null"], "");
    context.edit("app/BUILD.bazel", "'@deps'", "'@deps', '//lib:module'");

    context.root("old", &backend("old"), "");
    context.root("web", &(backend("web") + "locals { a = file(\"../config/web.yaml\") }\n"), "");
    context.write("web/extra.tf", "");
    context.write("config/web.yaml", "inner: ../config/inner.txt\n");
    context.write("web/sub/main.tf", "");
    context.write("web/sub/go.sh", "");
    context.write(
        "web/more.tf",
        "locals {\ncommand = \"sh sub/go.sh\"\nb = file(yamldecode(local.a).inner)\n}\n",
    );
    context.write("config/inner.txt", "");
    context.write("macro/main.tf", "variable \"size\" {}\n");
    context.write(
        "macro/root.bzl",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary')\ndef root():\n    terraform_binary(name = 'run', root = ':module', inputs = {'size': 1}, visibility = ['//visibility:private'])\n",
    );
    context.write(
        "macro/BUILD.bazel",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_module')\nload(':root.bzl', 'root')\nterraform_module(name = 'module', srcs = ['main.tf'], disposable_state = True)\nroot()\n",
    );
    context
        .package("", "$E_stack(name = 'infra', binaries = ['//db:run', '//net:run', '//old:run'])");
    context.write("README.md", "");
    git(&context, "init --quiet --initial-branch=main");
    commit_all(&context);
    context
}

/// Each root with its reasons, and then the orphans.
fn report(outcome: &Outcome) -> String {
    let answer: Value = serde_json::from_str(&outcome.passes().stdout).unwrap();
    let entries = ["affected", "orphaned"].iter().flat_map(|list| answer[list].as_array().unwrap());
    entries.map(|entry| format!("{entry}\n")).collect()
}

#[test]
fn edits_affect_the_roots_that_read_them_and_all_downstream() {
    let context = write_repository();
    let affected_by = |file: &str| {
        context.write(
            file,
            &(fs_err::read_to_string(context.path(file)).unwrap_or_default() + "# edit\n"),
        );
        let labels = Outcome::of(
            &mut context.binary("external/rules_terraform+/terraform/affected", "-base=main"),
        );
        git(&context, "stash --quiet --include-untracked -- . :!bazel-* :!MODULE.bazel.lock");
        labels.passes().stdout.replace(":run\n", " ")
    };
    assert_eq!(context.bazel(AFFECTED).passes().stdout, "");
    assert_eq!(affected_by("README.md"), "");
    assert_eq!(affected_by("net/main.tf"), "//db //dns //net ");
    assert_eq!(affected_by("lib/main.tf"), "//app ");
    assert_eq!(affected_by("app/.terraform.lock.hcl"), "//app ");
    for file in ["config/web.yaml", "config/inner.txt", "web/sub/go.sh"] {
        assert_eq!(affected_by(file), "//web ", "{file}");
    }
    assert_eq!(affected_by("web/sub/main.tf"), "");
    assert!(context.requests().iter().all(|path| !path.contains("null")));

    context.write("old/main.tf", &backend("moved"));
    context.edit("macro/main.tf", "{}", "{ type = number }");
    let before = describe_tree(&context.path(".git"));
    snapshot!(context, report(&context.bazel(&format!("{AFFECTED} -json"))), @r#"
    {"label":"//macro:run","reasons":["macro/main.tf has changed"]}
    {"label":"//old:run","reasons":["old/main.tf has changed"]}
    {"is_removed":false,"label":"//old:run","new_state":"http address=[URL]/state/moved","state":"http address=[URL]/state/old","taken_over_by":null}
    "#);
    assert_eq!(describe_tree(&context.path(".git")), before);
    assert_eq!(context.bazel(&format!("{AFFECTED} -//old/...")).passes().stdout, "//macro:run\n");

    let listed = context.bazel("run //:infra -- plan -affected=main -summary=summary.md");
    listed.passes().says("//old:run no changes").never_says("//net:run").never_says("//macro:run");
    assert!(context.read("summary.md").contains("is orphaned"));
    let unlisted = context
        .bazel("run @rules_terraform//terraform:stack -- plan //macro/... //db:run //net:run");
    unlisted.passes().says("//macro:run no changes").says("//db:run waiting on //net:run");
    context
        .bazel("run @rules_terraform//terraform:stack -- apply -auto-approve //net/... -//typo/...")
        .exits(1)
        .says("nothing is applied");

    context.edit("net/main.tf", "value = 1", "value = 2");
    assert_eq!(context.bazel(&format!("{AFFECTED} //dns/...")).passes().stdout, "//dns:run\n");
}

#[test]
#[ignore = "slow"]
fn state_reads_lead_into_and_out_of_terragrunt_units() {
    let context = write_repository();
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    let read = |name: &str| {
        format!(
            "data \"terraform_remote_state\" \"a\" {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/{name}\" }}\n}}\n"
        )
    };
    context.root("of_unit", &(backend("of_unit") + &read("fixed")), "");
    context.write("modules/sizes.json", "");
    let unit = "inputs = { a = file(\"${get_repo_root()}/settings/${basename(get_terragrunt_dir())}.yaml\") }\n";
    // The unit's inputs may replace this default, so the module may read any state.
    let open = read("${var.name}") + "variable \"name\" { default = \"web\" }\n";
    let fixed = read("net") + "locals { a = file(\"../sizes.json\") }\n";
    for (name, main) in [("fixed", fixed), ("open", open)] {
        context.write(&format!("modules/{name}/main.tf"), &main);
        context
            .package(&format!("modules/{name}"), "$E_module(name = 'module', srcs = ['main.tf'])");
        let source = format!("terraform {{ source = \"../../modules//{name}\" }}\n");
        context.write(&format!("settings/{name}.yaml"), "");
        let state = format!(
            "remote_state {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/{name}\" }}\n}}\n"
        );
        context.write(&format!("live/{name}/terragrunt.hcl"), &(state + &source + unit));
        context.write(
            &format!("live/{name}/BUILD.bazel"),
            &format!("load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\nterragrunt_binary(name = 'run', source = '../../modules//{name}', deps = ['//modules/{name}:module'])\n"),
        );
    }
    commit_all(&context);
    let affected_by = |file: &str, flags: &str| {
        let before = context.read(file);
        context.write(file, &format!("{before}# edit\n"));
        let outcome = context.bazel(&format!("{AFFECTED} {flags}"));
        context.write(file, &before);
        outcome
    };
    let labels = |file: &str| affected_by(file, "").passes().stdout.replace(":run\n", " ");

    snapshot!(context, report(&affected_by("live/fixed/terragrunt.hcl", "-json")), @r#"
    {"label":"//live/fixed:run","reasons":["live/fixed/terragrunt.hcl has changed"]}
    {"label":"//live/open:run","reasons":["modules/open/main.tf:1 reads a state whose address cannot be worked out, because var.name cannot be known before the engine runs. Its binary's reads can narrow that"]}
    {"label":"//of_unit:run","reasons":["it reads the state of //live/fixed:run"]}
    "#);
    assert_eq!(labels("modules/sizes.json"), "//live/fixed //live/open //of_unit ");
    assert!(report(&affected_by("settings/fixed.yaml", "-json")).starts_with(
        r#"{"label":"//live/fixed:run","reasons":["settings/fixed.yaml has changed"]}"#
    ));
    assert_eq!(labels("net/main.tf"), "//db //dns //live/fixed //live/open //net //of_unit ");
    assert_eq!(labels("old/main.tf"), "//live/open //old ");
    // It keeps no state, so nobody reads it.
    assert_eq!(labels("macro/main.tf"), "//macro ");
}

/// All in few commands, since each starts a second server.
#[test]
fn changes_to_the_targets_are_found_by_comparing_them() {
    let context = write_repository();
    git(&context, "switch --quiet --create change");
    context.write("MODULE.bazel", &(context.read("MODULE.bazel") + "# A comment.\n"));
    context.add_targets("net", "filegroup(name = 'unrelated')");
    context.edit("macro/root.bzl", "'size': 1", "'size': 2");
    context.edit("BUILD.bazel", ", '//old:run'", "");
    git(&context, "rm --quiet -r old");
    git(&context, "mv web/extra.tf extra.tf");
    commit_all(&context);
    context.write("db/notes/undeclared.txt", "");
    context.lock("app", [provider("null"), provider("random")]);
    context.root("new", "", "");
    snapshot!(context, report(&context.bazel(&format!("{AFFECTED} -json"))), @r#"
    {"label":"//app:run","reasons":["app/.terraform.lock.hcl has changed"]}
    {"label":"//db:run","reasons":["db/notes/undeclared.txt is new"]}
    {"label":"//macro:run","reasons":["//macro:run has changed (inputs)"]}
    {"label":"//new:run","reasons":["new/main.tf is new","it is new"]}
    {"label":"//web:run","reasons":["web/extra.tf is deleted","//web:module has changed (srcs)"]}
    {"is_removed":true,"label":"//old:run","new_state":null,"state":"http address=[URL]/state/old","taken_over_by":null}
    "#);

    commit_all(&context);
    git(&context, "branch --force main");
    let versions = Vec::from_iter(context.releases().map(|release| &release.version));
    context.edit("MODULE.bazel", versions[0], versions[1]);
    let all = context.bazel(&format!("{AFFECTED} -json"));
    assert_eq!(all.passes().stdout.matches("the version of terraform has changed").count(), 7);
}

#[test]
fn a_shallow_clone_is_told_what_to_fetch() {
    let context = write_repository();
    git(&context, "switch --quiet --create change");
    context.write("lib/main.tf", "# An edit.\n");
    commit_all(&context);
    let origin = context.home.path().join("origin");
    fs_err::create_dir(&origin).unwrap();
    git(&context, &format!("clone --quiet --mirror . {}", origin.display()));
    context.remove(".git");
    git(
        &context,
        &format!("clone --quiet --depth=1 --branch=change file://{0} {0}.clone", origin.display()),
    );
    Outcome::of(&mut context.command("mv", &format!("{}.clone/.git .git", origin.display())))
        .passes();

    let line = AFFECTED.replace("=main", "=origin/main");
    let advice = context.bazel(&line).exits(1).after("or run git ");
    git(&context, &advice);
    assert_eq!(context.bazel(&line).passes().stdout, "//app:run\n");
}

#[test]
fn a_root_that_has_no_target_is_not_passed_over_in_silence() {
    let context = write_repository();
    context.write("fresh/main.tf", &backend("fresh"));
    context.write("library/main.tf", "");
    let stack = "run @rules_terraform//terraform:stack -- plan";
    context
        .bazel(&format!("{stack} -affected=main -summary=summary.md"))
        .passes()
        .says("fresh has changed");
    snapshot!(context, context.read("summary.md"), @"
    ## Plan

    Commit `[ID]`.

    ### Not planned

    - `fresh` has changed, but has no target. Run `generate`
    ");
    context
        .bazel(&format!("{stack} -only=//typo:run"))
        .fails()
        .says("or one of //app:run, //db:run");
}

#[test]
fn what_cannot_be_loaded_or_asked_never_passes_for_no_change() {
    let context = write_repository();
    let sound = context.read("net/BUILD.bazel");
    context.write("net/BUILD.bazel", "broken(");
    assert_eq!(context.bazel(&format!("{AFFECTED} //dns/...")).passes().stdout, "//dns:run\n");

    commit_all(&context);
    context.write("net/BUILD.bazel", &sound);
    context.bazel(AFFECTED).fails().says("not all of the merge base can be loaded");

    context.write(".git/index", "damaged");
    context.bazel(AFFECTED).fails().says("git failed");
}
