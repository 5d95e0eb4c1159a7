//! Packages that the engine fetches, in Bazel's cache and repositories.

use super::write_app;
use crate::context::BazelContext;
use support::remote_modules::{call_and_show, text_output};
use testkit::archive;

#[test]
fn a_remote_package_is_fetched_once_and_a_local_one_at_every_command() {
    let context = &BazelContext::new("tofu");
    let zip = archive::zip(&[("main.tf", text_output("oci").as_bytes())]).unwrap();
    context.remote.publish_oci_module("modules/vpc", "latest", &zip);
    let dir = context.home.path().join("module").display().to_string();
    context.write(&format!("{dir}/main.tf"), &text_output("first"));
    let source = format!("oci://{}/modules/vpc", context.remote.secure_host());
    write_app(context, &(call_and_show("a", &source, "") + &call_and_show("b", &dir, "")));
    context.bazel("run //app:run -- plan").passes().says("a = \"oci\"").says("b = \"first\"");
    assert_eq!(context.requests().iter().filter(|path| path.contains("/blobs/")).count(), 1);

    context.write(&format!("{dir}/more.tf"), "output \"more\" { value = 1 }");
    let refusal = context.bazel("build //app:run");
    refusal.fails().says("its files have changed since it was pinned");
    context.bazel(&refusal.after("run: bazel ")).passes().says(&format!("upgraded {dir}"));
    context.build("//app:run");
    assert_eq!(context.requests(), [""; 0]);
}
