//! `run_cmd` may look, but not change anything, wherever Terragrunt is asked about a file.

use super::{generating::generate, *};
use crate::adoption::write_discover_tag;
use support::TOOLBOX;

#[test]
fn nothing_is_applied_while_units_and_stack_files_are_read() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    context.write(".boot/main.tf", ECHO);
    context.write(".boot/terragrunt.hcl", "");
    let (boot, log) = (context.path(".boot"), context.path(".log"));
    let script = |name: &str| {
        let script = format!(
            "cd {}; (echo {name}; terraform version; terraform apply -auto-approve; terragrunt run -- apply -auto-approve; terragrunt --version) >> {} 2>&1",
            boot.display(),
            log.display()
        );
        format!("locals {{\n  a = run_cmd(\"sh\", \"-c\", {script:?})\n}}\n")
    };
    context.write("app/main.tf", ECHO);
    context.write("app/terragrunt.hcl", &script("in a unit"));
    context.write("units/db/main.tf", ECHO);
    context.write("units/db/terragrunt.hcl", "");
    let block = "unit \"db\" {\n  source = \"../units/db\"\n  path = \"db\"\n}\n";
    context.write("live/terragrunt.stack.hcl", &(script("in a stack file") + block));
    let engine = context.releases().next().unwrap().program.display().to_string();
    context.write_script(".bin/terraform", &format!("exec {engine} \"$@\""));
    let terragrunt = TOOLBOX.tool("terragrunt").unwrap().display().to_string();
    context.write_script(".bin/terragrunt", &format!("exec {terragrunt} \"$@\""));

    generate(context, &format!("PATH={}:/usr/bin:/bin", context.path(".bin").display())).passes();
    let log = context.read(".log");
    for wanted in [
        "in a unit\nTerraform v",
        "in a stack file\nTerraform v",
        "`terraform apply` is refused",
        "`terragrunt apply` is refused",
        "terragrunt version",
    ] {
        assert!(log.contains(wanted), "{log}");
    }
    assert!(!log.contains("Apply complete") && !boot.join("terraform.tfstate").exists(), "{log}");
}
