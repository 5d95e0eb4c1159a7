//! Reviews of remote runs. One with no changes has finished already, so nothing of it can be saved.

use super::{CLOUD, natively, remote_workspace, stacks::build_stack, start};
use crate::backends::STACK;
use support::fixture::*;

with_both_engines!(
    #[ignore = "slow"]
    an_empty_remote_run_is_reviewed_and_goes_stale
);

fn an_empty_remote_run_is_reviewed_and_goes_stale(context: &CliContext) {
    let hcp = start(context);
    hcp.add("net", remote_workspace());
    build_stack(context, CLOUD);
    context.run(STACK, "plan -out=review").passes().says("//app:run waiting");
    context.run(STACK, "apply review -auto-approve").passes().says("//app:run applied");

    context.run(STACK, "plan -out=review -only=//net:run").passes().never_says("warning");
    context.run(STACK, "apply review").passes().says("//net:run no changes");
    context.remove("review/progress.json");
    context.write("later/main.tf", &context.read("net/main.tf"));
    context.write("later/more.tf", "resource \"terraform_data\" \"later\" {}\n");
    natively(context, "later", "apply -auto-approve").passes();
    context.run(STACK, "apply review -auto-approve").fails().says("//net:run stale plan");
    assert!(hcp.state("net").contains("later"));
}
