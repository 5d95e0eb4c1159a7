//! Modules that need a token, and those that the user has to fetch.

use super::{app_hub, app_module, plan, resolve_request, write_app};
use serde_json::json;
use support::{
    HELPERS, Outcome,
    fixture::{CliContext, ExternalModule},
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

with_both_engines!(an_external_module_supplies_what_cannot_be_fetched_and_beats_the_hub);

#[test]
fn a_token_goes_to_its_hosts_api_and_nowhere_else() {
    for engine in ["terraform", "tofu"] {
        insta::allow_duplicates! {
            use_a_private_registry(&mut CliContext::new(engine));
        }
    }
}

fn use_a_private_registry(context: &mut CliContext) {
    let host = context.remote.secure_host();
    let signed =
        serve_zip(context, "private.zip", &[("main.tf", &text_output(&format!("private {host}")))])
            + "?signature=planted-signature";
    context.remote.publish_module("acme/private/null", "1.0.0", &signed);
    context.remote.intercept(|request| {
        let is_authorised = request
            .headers
            .get("authorization")
            .is_some_and(|value| value == "Bearer planted-token");
        (request.path.starts_with("/v1/") && !is_authorised).then(|| Response::status(401))
    });
    write_app(context, &call_and_show("m", &format!("{host}/acme/private/null"), ""));
    let port = host.rsplit(':').next().unwrap();
    let refusal = context.failed_build("//app:run").to_string().replace(port, "[PORT]");
    snapshot!(context, refusal, @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "127.0.0.1:[PORT]/acme/private/null": GET https://127.0.0.1:[PORT]/v1/modules/acme/private/null/versions failed: 401 Unauthorized
      fix: the token for 127.0.0.1:[PORT] is missing: run `[ENGINE] login 127.0.0.1:[PORT]`.
           If an external module supplies it, list its source in the hub's external
    "#);

    context
        .remote
        .configure_cli(&format!("credentials \"{host}\" {{\n  token = \"planted-token\"\n}}\n"))
        .unwrap();
    context.remote.take_requests();
    plan(context).passes().says("m = \"private").never_says("planted");
    for request in
        context.remote.take_requests().iter().filter(|request| !request.path.contains("releases"))
    {
        assert_eq!(
            request.headers.contains_key("authorization"),
            !request.path.starts_with("/archives"),
            "{request:?}"
        );
    }
    assert!(!context.facts().to_string().contains("planted"));

    context.remote.configure_cli("").unwrap();
    context.write("app/main.tf", &call_and_show("m", "acme/private/null", ""));
    let variable = context.expand("TF_TOKEN_$HOST").replace('.', "_");
    context.export(&variable, "planted-token");
    context.build("//app:run");
}

fn an_external_module_supplies_what_cannot_be_fetched_and_beats_the_hub(context: &CliContext) {
    publish(context, "acme/beaten/null", "1.0.0", &text_output("hub"));
    let bucket = "s3::https://s3.test/modules/vpc.zip";
    write_app(
        context,
        &(call_and_show("a", bucket, "")
            + &call_and_show("b", "acme/beaten/null", "version = \">= 1.0\"")),
    );
    context.hub("deps", app_hub().external(bucket));
    context.write("vendor/vpc/README", "external");
    context.write(
        "vendor/vpc/modules/a/main.tf",
        &(call("b", "../b", "") + &text_output("${module.b.text}")),
    );
    context.write(
        "vendor/vpc/modules/b/main.tf",
        &text_output("${file(\"${path.module}/../../README\")}"),
    );
    context.write("vendor/beaten/main.tf", &text_output("by hand"));
    let beaten = ExternalModule::new("acme/beaten/null");
    context.declare("//vendor/vpc:module", ExternalModule::new(bucket).subdir("modules/a"));
    context.declare("//vendor/beaten:module", beaten.clone().version("1.0.1"));
    context.declare(
        "//app:module",
        app_module().dep("//vendor/vpc:module").dep("//vendor/beaten:module"),
    );
    plan(context).passes().says("a = \"external\"").says("b = \"by hand\"");

    // The hub tries, and fails, to fetch such a source too, unless it is told not to.
    let private = "https://private.test/vpc.zip";
    context.edit("app/main.tf", bucket, private);
    context.declare("//vendor/vpc:module", ExternalModule::new(private).subdir("modules/a"));
    plan(context).passes().says("a = \"external\"");
    context.hub("deps", app_hub().external(private));
    plan(context).passes().says("a = \"external\"");

    context.declare("//vendor/beaten:module", beaten.version("0.9.0"));
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:9: module "b" asks for version ">= 1.0", but //vendor/beaten:module has version "0.9.0"
      fix: set that target's version to the one it holds, or change the constraint
    "#);
}

#[test]
fn a_private_authority_is_named_in_a_file_whose_path_counts_from_the_workspace() {
    let context = &CliContext::new("terraform");
    let url = serve_zip(context, "m.zip", &[("main.tf", "")]) + "?download=1";
    write_app(context, &call("m", &url, ""));
    let certificate = context.command("true", "").get_envs().find_map(|(name, value)| {
        (name == "SSL_CERT_FILE").then(|| fs_err::read_to_string(value.unwrap()).unwrap())
    });
    context.write("ca.pem", &format!("\u{feff}{}", certificate.unwrap().replace('\n', "\r\n")));

    let fetch_with = |variable: &str| {
        let dir = tempfile::tempdir().unwrap();
        let step = json!({"downloaded": {}, "notes": dir.path().join("notes"), "request": resolve_request(context)});
        context.write(&format!("{}/scratch/step.json", dir.path().display()), &step.to_string());
        let mut command =
            context.command(HELPERS.join("tf-fetch"), &format!("{variable} resolve scratch"));
        Outcome::of(command.current_dir(&dir).env("BUILD_WORKSPACE_DIRECTORY", &context.workspace))
            .passes();
        context.read(&format!("{}/scratch/reply.json", dir.path().display()))
    };
    assert!(fetch_with("SSL_CERT_FILE=absent.pem").contains("name its file in SSL_CERT_FILE"));
    assert_eq!(context.requests(), [""; 0]);
    fetch_with("SSL_CERT_FILE=ca.pem");
    assert_eq!(context.requests(), ["/archives/m.zip"]);
}
