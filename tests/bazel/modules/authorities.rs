//! Hosts whose certificates only `SSL_CERT_FILE` vouches for. Bazel's downloader does not read that.

use super::write_app;
use crate::context::BazelContext;
use serde_json::json;
use support::{
    remote_modules::{call_and_show, serve_zip, text_output},
    requiring,
};
use testkit::Response;

#[test]
fn modules_and_providers_come_from_such_a_host_as_natively() {
    let context = &BazelContext::new("terraform");
    let host = context.remote.secure_host();
    // The case's downloader configuration would lead Bazel past this host, to plain HTTP.
    let rules = context.server().home.join("downloader.cfg").display().to_string();
    context.edit(&rules, &format!("rewrite {host}/"), "rewrite unused.test/");

    let url = serve_zip(context, "private.zip", &[("main.tf", &text_output("private"))]);
    write_app(context, &call_and_show("m", &url, ""));
    context.native("app", "get").passes();
    context.remove("app/.terraform");
    context.bazel("run //app:run -- plan").passes().says("PKIX").says("m = \"private\"");

    let release = context.publish("acme/private", "1.0.0");
    let platform = testkit::host_platform();
    let url = format!("https://{host}{}", release.archive_path(&platform));
    let answer = json!({"download_url": url, "shasum": release.archives[&platform].0});
    context.remote.serve(&release.lookup_path(&platform), Response::json(&answer));
    context.hub("locked", "lock = '//other:.terraform.lock.hcl'");
    context.root("other", &requiring(&[("acme/private", "1.0.0")]), "deps = ['@locked']");
    context.lock("other", [&release]);
    // Bazel has taken long to give up on this host, so it is not asked again.
    context.bazel("build //other:run").passes().never_says("PKIX");
}
