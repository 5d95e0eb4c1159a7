//! A `version` that comes from a file.

use crate::context::BazelContext;
use support::remote_modules::{call_and_show, publish, text_output};

#[test]
fn the_extension_and_the_build_follow_a_file_that_a_version_is_read_from() {
    let context = &BazelContext::new("tofu");
    context.hub("deps", "roots = ['//app:main.tf']");
    let call =
        call_and_show("a", "read/vpc/null", "version = yamldecode(file(\"versions.yaml\")).vpc");
    context.root("app", &call, "deps = ['@deps'], data = ['versions.yaml']");
    for version in ["1.0.0", "2.0.0"] {
        publish(context, "read/vpc/null", version, &text_output(version));
        context.write("app/versions.yaml", &format!("vpc: {version}\n"));
        context.bazel("run //app:run -- plan").passes().says(&format!("a = \"{version}\""));
    }
}
