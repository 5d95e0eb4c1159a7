//! Writing, publishing and calling remote modules.

use crate::TestContext;
use testkit::{Response, archive};

/// A module whose output `text` is the given template.
pub fn text_output(text: &str) -> String {
    format!("output \"text\" {{\n  value = \"{text}\"\n}}\n")
}

/// A `module` block, with any further arguments on lines of their own.
pub fn call(name: &str, source: &str, arguments: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n  {arguments}\n}}\n")
}

/// A call whose result a plan shows as `name = "<text>"`.
pub fn call_and_show(name: &str, source: &str, arguments: &str) -> String {
    let output = format!("output \"{name}\" {{\n  value = module.{name}.text\n}}\n");
    call(name, source, arguments) + &output
}

/// Serves a zip where both Bazel and the engines can get it, and gives its URL.
pub fn serve_zip(context: &TestContext, name: &str, files: &[(&str, &str)]) -> String {
    let texts: Vec<_> = files.iter().map(|(_, text)| context.expand(text)).collect();
    let files: Vec<_> =
        files.iter().zip(&texts).map(|((name, _), text)| (*name, text.as_bytes())).collect();
    let zip = archive::zip(&files).unwrap();
    context.remote.serve(&format!("/archives/{name}"), Response::bytes(zip));
    format!("https://{}/archives/{name}", context.remote.secure_host())
}

/// Publishes a registry module whose only file is `main`.
pub fn publish(context: &TestContext, address: &str, version: &str, main: &str) {
    let url = serve_zip(context, &format!("{address}-{version}.zip"), &[("main.tf", main)]);
    context.remote.publish_module(address, version, &url);
}
