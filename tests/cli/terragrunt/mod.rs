//! Terragrunt units, beside Terragrunt itself.

mod addresses;
mod chains;
mod crashes;
mod dependencies;
mod environments;
mod errors;
mod exclusion;
mod filters;
mod flags;
pub mod generating;
mod guarantees;
mod hook_changes;
mod hook_limits;
mod mocks;
mod nested;
mod partial_modules;
mod plan_files;
mod previews;
mod repository;
mod run_cmd;
mod runs;
mod settings;
mod stack_files;
mod stack_targets;
mod state;
mod two_steps;

use support::{Outcome, fixture::*};

const APP: &str = "//live/app:terragrunt";
const NET: &str = "//live/net:terragrunt";
const STACK: &str = "//:stack";

const ROOT_FILE: &str = r#"
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}.tfstate" }
}
"#;

const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";

const ECHO: &str = r#"
variable "text" { default = "unset" }
resource "terraform_data" "a" { input = var.text }
output "text" { value = terraform_data.a.output }
"#;

const SOURCE: &str = "../../modules//echo";

/// Writes the file that all units include, and the module that they run.
pub fn write_shared(context: &CliContext) {
    context.write("root.hcl", ROOT_FILE);
    context.root("modules/echo", ECHO, Module::new());
}

/// Writes and declares `live/<name>`. `in_terraform` goes into its `terraform` block.
pub fn write_unit(
    context: &CliContext,
    name: &str,
    in_terraform: &str,
    rest: &str,
    dependencies: &[&str],
) -> Binary {
    let text =
        format!("{INCLUDE}terraform {{\n  source = \"{SOURCE}\"\n{in_terraform}\n}}\n{rest}\n");
    context.write(&format!("live/{name}/terragrunt.hcl"), &text);
    let dirs = Vec::from_iter(dependencies.iter().map(|label| &label[2..label.find(':').unwrap()]));
    let unit = Module::new().unit(SOURCE, &dirs).data("//:root.hcl").dep("//modules/echo:module");
    context.declare(&format!("//live/{name}:unit"), unit);
    context.declare(&format!("//live/{name}:validate"), ValidateTest::new(":unit"));
    let binary =
        dependencies.iter().fold(Binary::new(":unit"), |binary, other| binary.dependency(other));
    context.declare(&format!("//live/{name}:terragrunt"), binary.clone());
    binary
}

fn hook(kind: &str, command: &str, script: &str) -> String {
    format!(
        "{kind}_hook \"{kind}_{command}\" {{\n  commands = [\"{command}\"]\n  execute = [\"sh\", \"-c\", {script:?}]\n}}\n"
    )
}

fn extra_arguments(command: &str, setting: &str) -> String {
    format!("extra_arguments \"{command}\" {{\n  commands = [\"{command}\"]\n  {setting}\n}}\n")
}

/// What a plan would do, without the lines of `init` and the advice.
fn changes(outcome: &Outcome) -> Vec<String> {
    let lines = outcome
        .passes()
        .stdout
        .lines()
        .filter(|line| line.trim_start().starts_with(['+', '~', '#']));
    let lines = Vec::from_iter(lines.map(str::to_owned));
    assert!(!lines.is_empty(), "{outcome}");
    lines
}
