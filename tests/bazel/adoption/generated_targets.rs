//! What Bazel makes of generated BUILD files: of their globs, of a team's macro, and of those that
//! the release wrote.

use super::{BACKEND, DISCOVER, generate};
use crate::context::BazelContext;

#[test]
fn a_check_that_a_directive_and_a_variable_both_name_counts_once() {
    let context = BazelContext::new("terraform");
    context.tags(DISCOVER);
    context.write("app/main.tf", BACKEND);
    context.write_script("own/check.sh", "echo checked >&2");
    context.write(
        "own/BUILD.bazel",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary')\n\
         load('@rules_terraform//tofu:defs.bzl', 'tofu_binary')\n\
         # gazelle:tf_binary plan_check=//own:check.sh\n\
         CHECKS = [':check.sh']\n\
         terraform_binary(name = 'a', plan_checks = [] + CHECKS, root = '//app')\n\
         tofu_binary(name = 'b', plan_checks = [] + CHECKS, root = '//app')\n",
    );
    generate(&context, "").passes();
    for name in ["a", "b"] {
        let query = format!("query labels(plan_checks,//own:{name})");
        context.bazel(&query).passes().says("//own:check.sh");
    }
}

#[test]
fn a_teams_macro_and_directives_decide_how_roots_are_deployed() {
    let context = BazelContext::new("terraform");
    context.tags(DISCOVER);
    super::write_account_with_directives(&context);
    context.write(
        "app/BUILD.bazel",
        "# gazelle:map_kind terraform_binary environments //:envs.bzl\n# gazelle:tf_kind root\n",
    );
    context.write(
        "envs.bzl",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary')\ndef environments(name, root, names = ['dev']):\n    \
         [terraform_binary(name = env, root = root, inputs = {'env': env}) for env in names]\n",
    );
    context.write(
        "app/main.tf",
        "variable \"env\" {}\noutput \"o\" { value = \"in ${var.env}: ${file(\".motd\")}\" }\n",
    );
    context.write("app/.motd", "a dotfile that is read");
    generate(&context, "").passes();
    context.edit(
        "app/BUILD.bazel",
        "    root = \":app\",\n",
        "    names = [\"prod\"],\n    root = \":app\",\n",
    );
    generate(&context, "-check").passes();
    context.bazel("run //app:prod -- plan").passes().says("in prod: a dotfile that is read");
    super::assert_account_runs_with_its_settings(&context);
}

#[test]
#[ignore = "slow"]
fn a_stack_and_a_unit_can_name_the_binaries_of_other_packages() {
    let context = BazelContext::new("terraform");
    context.tags(DISCOVER);
    context.remote.publish_tool(&support::TOOLBOX, "terragrunt").unwrap();
    context.write("BUILD.bazel", "# gazelle:tf_default_visibility //live:__subpackages__\n");
    context.write("net/main.tf", BACKEND);
    context.write("live/web/main.tf", "");
    context.write("live/web/terragrunt.hcl", "dependencies {\n  paths = [\"../../net\"]\n}\n");
    generate(&context, "").passes();
    let binaries = "['//live/web:terragrunt', '//net:terraform']";
    context.package("all", &format!("terraform_stack(name = 'all', binaries = {binaries})"));
    context.bazel("run //all -- graph").passes().says("//net:terraform").says("n0 -.-> n1");
}

#[test]
fn no_link_or_directory_smuggles_in_a_secret_and_no_read_goes_unmentioned() {
    let context = BazelContext::new("terraform");
    context.write(".gitignore", "*.secret\n");
    context.write("private/.gitignore", "key.pem\n");
    for file in [
        "vault/terraform.tfstate",
        "vault/a.secret",
        "app/keys.secret/id",
        "private/key.pem",
        "private/public.pem",
        "teams/.dot",
        ".config/x.secret",
    ] {
        context.write(file, "");
    }
    for (link, target) in [
        ("state.json", "vault/terraform.tfstate"),
        ("v.txt", "vault/a.secret"),
        ("linked", "private"),
    ] {
        std::os::unix::fs::symlink(format!("../{target}"), context.path("app").join(link)).unwrap();
    }
    context.write(
        "app/main.tf",
        "locals {\n  a = fileset(\"../teams\", \"*\")\n  b = file(\"../.config/x.secret\")\n}\n",
    );
    generate(&context, "")
        .passes()
        .says("app/main.tf:3: cannot work out what //app reads here: git or Bazel ignores it");
    let declared = context.bazel("query 'labels(data, //app)'");
    let expected =
        ["//:tf_files.teams", "//:tf_files.teams+.dot", "//app:linked/public.pem", "//app:main.tf"];
    assert_eq!(declared.passes().stdout.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn the_build_files_of_the_release_still_load_and_keep_their_names() {
    let context = BazelContext::new("terraform");
    support::released::copy(&context, "generated", &context.workspace);
    // The released MODULE.bazel has the same tag, and the engine versions of its day.
    context.tags(
        "terraform.discover(name = 'tf', dirs = ['envs', 'modules'])\nuse_repo(terraform, 'tf')",
    );
    context.bazel("build --nobuild //...").passes().says("Analyzed 25 targets");
    let names = || context.bazel("query //...").passes().stdout.clone();
    let before = names();
    generate(&context, "").passes();
    assert_eq!(names(), before);
    context.bazel("build --nobuild //...").passes();
}

#[test]
fn the_released_environments_and_units_still_run_and_keep_their_names() {
    let context = BazelContext::new("terraform");
    support::released::copy(&context, "8c1a7e4/generated", &context.workspace);
    context.tags(DISCOVER);
    context.remote.publish_tool(&support::TOOLBOX, "terragrunt").unwrap();
    let names = || context.bazel("query //...").passes().stdout.clone();
    let released_names = support::released::read(&context, "8c1a7e4/generated_targets.txt");
    assert_eq!(names(), released_names);

    context.bazel("build --nobuild //...").passes();
    let applied = context.bazel("run @rules_terraform//terraform:stack -- apply -auto-approve");
    applied.passes().says("size 1 in app-dev").says("size 3 in app-prod").says("web in net");
    applied.says("//live/dns:terragrunt applied");

    generate(&context, "").passes();
    assert_eq!(names(), released_names);

    // Generating has made the binaries visible to a stack of the user's.
    let binaries = "['//app:dev', '//app:prod', '//live/net:terragrunt', '//live/web:terragrunt']";
    context.package("all", &format!("terraform_stack(name = 'all', binaries = {binaries})"));
    context.bazel("run //all -- output").passes().says("size 3 in app-prod").says("web in net");
}
