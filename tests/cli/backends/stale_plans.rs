//! A saved plan that meets other files or another backend.

use super::{APP, PARTIAL_BACKEND};
use support::fixture::*;

with_both_engines!(
    changed_files_are_named_by_their_workspace_paths,
    a_changed_backend_is_named_with_the_old_one
);

const MAIN: &str = r#"
variable "size" { default = 1 }
variable "zone" { default = "a" }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "sh ${path.module}/undeclared.sh; sh ../scripts/shared.sh" }
}
"#;

fn changed_files_are_named_by_their_workspace_paths(context: &CliContext) {
    context.root("shared/child", "", Module::new().data("declared.sh"));
    context.root(
        "app",
        &format!("{MAIN}module \"c\" {{ source = \"./child\" }}\n"),
        Module::new().disposable_state().dep("//shared/child:module"),
    );
    let scripts = ["shared/child/declared.sh", "app/undeclared.sh", "scripts/shared.sh"];
    for file in scripts.iter().chain(&["app/gone.txt", "app/old.plan", "README.md"]) {
        context.write(file, "echo as planned");
    }
    context.write("app/prod.tfvars", "zone = \"a\"");
    let declare = |size: i32| {
        context.declare(APP, Binary::new(":module").input("size", size).var_file("prod.tfvars"))
    };
    declare(1);
    context.build_and_run(APP, "plan -out=app/old.plan").passes();
    context.run(APP, "apply app/old.plan").passes().never_says("warning");

    for file in scripts.iter().chain(&["README.md"]) {
        context.write(file, "echo changed");
    }
    context.remove("app/gone.txt");
    context.write("app/more.tf", "");
    context.build_and_run(APP, "apply app/old.plan").passes().says("app/undeclared.sh");

    // OpenTofu goes on to refuse these two by itself.
    context.write("app/prod.tfvars", "zone = \"b\"");
    declare(2);
    let applied = context.build_and_run(APP, "apply app/old.plan");
    snapshot!(context, applied.stderr.split("rules_terraform: //app:run").next().unwrap(), @r"
    rules_terraform: warning: these differ from when the plan was made
        app/gone.txt (gone)
        app/more.tf (new)
        app/prod.tfvars
        app/undeclared.sh
        scripts/shared.sh
        shared/child/declared.sh
        the target's inputs
      fix: the plan keeps its configuration and variables, but a provisioner or a provider reads a file as it is now. If that matters, plan again
    ");
}

fn a_changed_backend_is_named_with_the_old_one(context: &CliContext) {
    context.root("app", &format!("{PARTIAL_BACKEND}{}", super::RESOURCE), Module::new());
    context.declare(APP, Binary::new(":module").backend_config("address", "$URL/state/old"));
    context.build_and_run(APP, "plan -out=p").passes();
    context.declare(APP, Binary::new(":module").backend_config("address", "$URL/state/new"));
    snapshot!(context, context.build_and_run(APP, "apply p").passes().stderr, @r"
    rules_terraform: warning: these differ from when the plan was made
        the target's backend_config
      fix: the plan keeps its configuration and variables, but a provisioner or a provider reads a file as it is now. If that matters, plan again
    rules_terraform: warning: the target's state address has changed since the plan was made
        then: http address=[URL]/state/old
        now:  http address=[URL]/state/new
      fix: the plan keeps the backend settings that it was made with. To use the new ones, plan again
    rules_terraform: //app:run apply: backend http address=[URL]/state/old, workspace default
    ");
    assert!(context.remote.state("old").is_some() && context.remote.state("new").is_none());
}
