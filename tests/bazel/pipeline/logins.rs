//! An `env_from` that Bazel builds.

use super::{commit_all, git};
use crate::context::BazelContext;

const PROGRAM: &str = "def _impl(ctx):
    executable = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = executable, target_file = ctx.file.src, is_executable = True)
    return [DefaultInfo(executable = executable, runfiles = ctx.runfiles(ctx.files.data))]

program = rule(_impl, executable = True, attrs = {'src': attr.label(allow_single_file = True), 'data': attr.label_list(allow_files = True)})
";

#[test]
fn a_login_has_its_runfiles_and_they_affect_the_root() {
    let context = BazelContext::new("terraform");
    context.write("tools/program.bzl", PROGRAM);
    context.write_script("tools/login.sh", "cat \"tools/$1.json\"");
    context.write("tools/plan.json", r#"{"TF_VAR_who": "reader"}"#);
    context.package(
        "tools",
        "load(':program.bzl', 'program')
         program(name = 'login', src = 'login.sh', data = ['plan.json'])",
    );
    context.root(
        "app",
        "variable \"who\" { sensitive = true }\noutput \"who\" { value = nonsensitive(var.who) }\n",
        "",
    );
    context.edit("app/BUILD.bazel", "name = 'run',", "name = 'run', env_from = '//tools:login',");
    context.root("old", "", "");
    context.edit("old/BUILD.bazel", "name = 'run',", "name = 'run', env_from = ':login',");
    let filegroup = "\nfilegroup(name = 'login', srcs = ['fails.sh'])\n";
    context.write("old/BUILD.bazel", &(context.read("old/BUILD.bazel") + filegroup));
    context.write_script("old/fails.sh", "echo \"no role for $RULES_TERRAFORM_TARGET $1\"; exit 1");
    git(&context, "init --quiet --initial-branch=main");
    commit_all(&context);

    context.bazel("run //app:run -- plan").passes().says("who = \"reader\"");
    let failed = context.bazel("run //old:run -- plan");
    let advice = failed.fails().never_says("no role").after("To see it: ");
    context.bazel(&advice.replace("bazel ", "")).fails().says("no role for //old:run plan");

    let affected = || context.bazel("run @rules_terraform//terraform:affected -- -base=main");
    context.write("tools/plan.json", "{}");
    affected().passes().says("//app:run").never_says("//old:run");
    context.write_script("old/fails.sh", "exit 2");
    affected().passes().says("//old:run");
}
