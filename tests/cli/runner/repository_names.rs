//! Values that count from the top of the repository, and state that holds the stage's fixed path.

use super::{APP, BACKEND, provisioner};
use support::{Outcome, fixture::*};

with_both_engines!(a_name_that_is_taken_from_an_absolute_path_is_the_native_one);

fn below_the_top(engine: &'static str) -> CliContext {
    let mut context = CliContext::new(engine);
    context.move_workspace("ws/teams/infra");
    Outcome::of(&mut context.command("git", "init ../..")).passes();
    context
}

fn a_name_that_is_taken_from_an_absolute_path_is_the_native_one(context: &CliContext) {
    let context = below_the_top(context.engine);
    context.write("../../VERSION", "1.2.3");
    for value in [
        "basename(abspath(\"${path.module}/..\"))",
        "basename(dirname(dirname(local.above)))",
        "slice(reverse(split(\"/\", path.cwd)), 0, 4)",
        "regex(\"ws/.*\", abspath(path.root))",
        "[file(\"../../../VERSION\"), file(abspath(\"../../../VERSION\"))]",
    ] {
        let main =
            format!("locals {{ above = dirname(path.cwd) }}\noutput \"o\" {{ value = {value} }}\n");
        context.root("app", &main, Module::new());
        let ours = context.build_and_run(APP, "plan -no-color");
        assert_eq!(ours.passes().stdout, context.native("app", "plan -no-color").passes().stdout);
    }
}

#[test]
fn a_path_in_state_stays_as_it_is_when_the_root_changes() {
    let context = below_the_top("terraform");
    let stored =
        "resource \"terraform_data\" \"a\" { triggers_replace = [path.cwd, md5(path.cwd)] }\n";
    context.app(&format!("{BACKEND}{stored}"), &["local"], Module::new());
    context.build_and_run(APP, "apply -auto-approve").passes();
    for more in [
        "data \"local_command\" \"a\" { command = \"true\" }",
        "locals { name = basename(abspath(\"..\")) }",
    ] {
        context.app(&format!("{BACKEND}{stored}{more}\n"), &["local"], Module::new());
        context.build_and_run(APP, "plan -detailed-exitcode -out=saved").exits(0);
        context.run(APP, "apply saved").passes().never_says("was made in");
    }
}

#[test]
fn a_program_can_copy_the_top_by_its_absolute_path() {
    for (dir, top) in [("", "path.cwd"), ("app", "abspath(\"..\")")] {
        let context = CliContext::new("terraform");
        let command = format!("cp -r ${{{top}}} ~/copy && rm ~/copy/service/main.py");
        context.root(dir, &format!("{BACKEND}{}", provisioner(&command)), Module::new());
        context.write("service/main.py", "mine");
        context.build_and_run(&format!("//{dir}:run"), "apply -auto-approve").passes();
        assert_eq!(context.read("service/main.py"), "mine");
    }
}

#[test]
fn a_neighbour_that_has_the_stages_name_is_seen() {
    let context = CliContext::new("terraform");
    context.write("../workspace/notes", "beside");
    context.root("app", "output \"o\" { value = file(\"../../workspace/notes\") }", Module::new());
    context.build_and_run(APP, "plan").passes().says("\"beside\"");
}
