//! A review that may lack a root, or its place in the order, cannot be applied.

use crate::context::BazelContext;

#[test]
fn nothing_is_destroyed_under_a_root_that_is_broken() {
    let context = BazelContext::new("terraform");
    let address = |name: &str| format!("address = \"$URL/state/{name}\"");
    let backend = |name| format!("terraform {{\n backend \"http\" {{ {} }}\n}}\n", address(name));
    context.root("net", &(backend("net") + "resource \"terraform_data\" \"a\" {}\n"), "");
    let read = format!(
        "data \"terraform_remote_state\" \"net\" {{\nbackend = \"http\"\nconfig = {{ {} }}\n}}\n",
        address("net")
    );
    context.root("app", &(backend("app") + &read), "");
    let stack =
        |line: &str| context.bazel(&format!("run @rules_terraform//terraform:stack -- {line}"));
    stack("apply -auto-approve").passes();

    for (file, mistake, refusal) in [
        ("app/BUILD.bazel", "oops(\n", "is incomplete"),
        ("app/main.tf", "module \"a\" { source = \"../typo\" }\n", "//app:run could not be built"),
    ] {
        let whole = context.read(file);
        context.write(file, &format!("{whole}\n{mistake}"));
        stack("plan -destroy -out=review").fails();
        stack("apply review -auto-approve").fails().says(refusal);
        context.write(file, &whole);
        assert!(context.remote.state("net").unwrap().contains("terraform_data"));
    }
}
