//! From a repository with no BUILD file to green tests.

mod gazelle;
mod gazelle_units;
mod generated_targets;
mod inputs;
mod locks;
mod terragrunt;
mod whole;

use crate::context::BazelContext;
use support::{
    Outcome,
    adoption::{BACKEND, DISCOVER, assert_buildifier_is_content, call},
};

fn generate(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//$E:generate -- {flags}"))
}

/// Writes `//prod/eu/app`, and directives that give it files, a script that checks its plans and one that logs in.
fn write_account_with_directives(context: &BazelContext) {
    support::adoption::write_account(context);
    context.write("config/common.tfvars", "project = \"shop\"\n");
    context.write("prod/config/z $(x).tfvars", "account = \"overridden\"\n");
    context.write_script("tools/check.sh", "echo \"checked $RULES_TERRAFORM_TARGET\" >&2");
    context.write_script("tools/login.sh", "echo '{}'");
    context.write(
        "prod/BUILD.bazel",
        "# gazelle:tf_binary var_file=\"//prod/config/z $(x).tfvars\" local_var_file=config/common.tfvars\n\
         # gazelle:tf_binary plan_check=//tools/check.sh env_from=//tools/login.sh wave=1 tag=prod\n",
    );
    context.write(
        "prod/eu/BUILD.bazel",
        "# gazelle:tf_binary var_file=//prod/config/account.tfvars var_file=//prod/config/backend.tfvars\n\
         # gazelle:tf_binary backend_config_file=//prod/config/backend.tfvars\n",
    );
}

#[track_caller]
fn assert_account_runs_with_its_settings(context: &BazelContext) {
    context
        .bazel("run //prod/eu/app:$E -- apply -auto-approve")
        .passes()
        .says("shop in prod")
        .says("checked //prod/eu/app:");
    assert!(context.read("prod/eu/app/prod.tfstate").contains("shop in prod"));
}

fn lock(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//$E:lock -- {flags}"))
}
