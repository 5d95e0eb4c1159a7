//! The CLI configuration. Each case sees which token the engine sends, and expects the same of us.

use super::{resolve, resolve_request, write_app};
use serde_json::Value;
use support::{
    fixture::CliContext,
    remote_modules::{call, publish},
};
use testkit::Response;

with_both_engines!(
    #[ignore = "slow"]
    every_spelling_gives_the_token_that_the_engine_sends,
    a_credentials_helper_is_asked_as_the_engine_asks_it,
    every_spelling_of_a_host_block_is_followed,
);

fn write_private_call(context: &CliContext) {
    publish(context, "acme/private/null", "1.0.0", "");
    let host = context.remote.secure_host();
    write_app(context, &call("m", &format!("{host}/acme/private/null"), ""));
}

/// Writes the whole configuration, in which `HOST` stands for the private registry.
fn configure(context: &CliContext, text: &str) {
    let text = context.expand(text).replace("HOST", &context.remote.secure_host());
    fs_err::write(context.remote.cli_config(), text).unwrap();
}

fn token_sent(context: &CliContext) -> Option<String> {
    let requests = context.remote.take_requests();
    let lookup = requests.iter().find(|request| request.path.ends_with("/versions")).unwrap();
    Some(lookup.headers.get("authorization")?.strip_prefix("Bearer ")?.to_owned())
}

fn our_token(context: &CliContext) -> Option<String> {
    context.remote.take_requests();
    context.set_facts(Value::Null);
    resolve(context, &resolve_request(context));
    token_sent(context)
}

#[track_caller]
fn assert_both_send(context: &CliContext, text: &str, token: Option<&str>) {
    configure(context, text);
    assert_eq!(our_token(context).as_deref(), token, "ours, with {text}");
    context.remove("app/.terraform");
    context.native("app", "get").passes();
    assert_eq!(token_sent(context).as_deref(), token, "the engine's, with {text}");
}

fn every_spelling_gives_the_token_that_the_engine_sends(context: &CliContext) {
    write_private_call(context);
    for text in [
        "credentials \"HOST\" {\r\n  token = \"t\",\r\n}\r\n",
        "credentials \"HOST\"\n{\n  \"token\" =\n \"t\" // why\n}",
        "credentials = { \"HOST\" = { token = \"t\" }, \"other.test\" = {} }",
        "credentials { \"HOST\" { token = \"t\" organization = \"o\" } }",
        "/* a */ Credentials \"HOST\" { token = \"\\x74\" } # b",
        "credentials \"HOST\" { token = \"first\" }\ncredentials \"HOST\" { token = \"t\" }",
        "credentials \"HOST\" { token = \"t\" }\ncredentials \"HOST\" {}",
        "credentials \"other.test\" {}\ncredentials \"not a host\" { token = 1 }\ncredentials \"HOST\" { token = \"t\" }",
        "plugin_cache_may_break_dependency_lock_file = true, unknown = [1, -2.5e3, <<E\nx\nE\n]\ncredentials \"HOST\" { token = \"t\" }",
        "\n {\"credentials\": {\"HOST\": {\"token\": \"t\"}}, \"unknown\": 1}",
        "{\"credentials\": [{\"HOST\": [{\"token\": \"t\"}]}]}",
    ] {
        assert_both_send(context, text, Some("t"));
    }
    let literal = "credentials \"HOST\" { token = \"a${\"b\"}%{c}$${d}\" }";
    assert_both_send(context, literal, Some("a${\"b\"}%{c}$${d}"));
    for text in [
        "",
        "credentials \"HOST\" {}",
        "credentials \"HOST\" { token = 1 }",
        "credentials \"HOST\" { Token = \"t\" }",
    ] {
        assert_both_send(context, text, None);
    }
}

fn a_credentials_helper_is_asked_as_the_engine_asks_it(context: &CliContext) {
    write_private_call(context);
    let install = |name: &str, script: &str| {
        let file = context.home.path().join(".terraform.d/plugins").join(name);
        context.write_script(file.to_str().unwrap(), script);
    };
    let helper = "credentials_helper \"vault\" { args = [\"--profile\", \"a b\"] }\n";
    assert_both_send(context, helper, None);

    install("terraform-credentials-vault", r#"echo "{\"token\": \"$1|$2|$3|$4\"}""#);
    let expected = format!("--profile|a b|get|{}", context.remote.secure_host());
    assert_both_send(context, helper, Some(&expected));
    assert_both_send(
        context,
        &format!("{helper}credentials \"HOST\" {{ token = \"t\" }}"),
        Some("t"),
    );
    assert_both_send(context, &format!("{helper}credentials \"HOST\" {{}}"), None);

    let platform = testkit::host_platform();
    install(
        &format!("{platform}/terraform-credentials-vault_v1.10.0"),
        r#"echo '{"token": "newest"}'"#,
    );
    install("terraform-credentials-vault_v1.9.0", "echo {}");
    assert_both_send(context, helper, Some("newest"));

    install("terraform-credentials-vault_v2.0.0", "echo the vault is sealed >&2; exit 1");
    assert_both_send(context, helper, None);
    context.set_facts(Value::Null);
    context.remote.intercept(|_| Some(Response::status(401)));
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "127.0.0.1:[PORT]/acme/private/null": GET https://127.0.0.1:[PORT]/.well-known/terraform.json failed: 401 Unauthorized
      fix: the token for 127.0.0.1:[PORT] is missing, because the credentials helper "vault" failed: the vault is sealed: run `[ENGINE] login 127.0.0.1:[PORT]`.
           If an external module supplies it, list its source in the hub's external
    "#);
}

#[test]
fn a_credentials_helper_that_made_us_wait_gets_only_a_moment() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "2");
    write_private_call(context);
    configure(context, "credentials_helper \"vault\" {}\n");
    context.remote.intercept(|_| Some(Response::status(401)));
    let helper = context.home.path().join(".terraform.d/plugins/terraform-credentials-vault");
    context.write_script(helper.to_str().unwrap(), "sleep 2; exit 1");
    context.failed_build("//app:run").says("\"vault\" failed");
    context.write_script(helper.to_str().unwrap(), "exec sleep 600");
    context.failed_build("//app:run").says("gave no answer in 1s");
}

fn every_spelling_of_a_host_block_is_followed(context: &CliContext) {
    publish(context, "acme/hosted/null", "1.0.0", "");
    write_app(context, &call("m", "corp.test/acme/hosted/null", ""));
    for text in [
        "host \"corp.test\" { services = { \"modules.v1\" = \"$URL/v1/modules/\", }, }",
        "host corp.test { services { modules.v1 = \"$URL/v1/modules/\" login.v1 { ports = [1, 2] } } }",
        "host = { \"CORP.test\" = { services = { \"modules.v1\" = \"$URL/v1/modules/\" } } }",
        "{\"host\": {\"corp.test\": {\"services\": {\"modules.v1\": \"$URL/v1/modules/\"}}}}",
    ] {
        assert_both_send(context, text, None);
    }
}

#[test]
fn a_broken_block_fails_only_its_own_host() {
    let context = &CliContext::new("terraform");
    write_private_call(context);
    let good = "credentials \"HOST\" { token = \"t\" }\n";
    for broken in [
        "credentials \"other.test\" {\n  token = planted\n}\n",
        "credentials \"other.test\" {\n  token = \"planted\"\n",
        "host \"other.test\" { services = \"planted\" }\n",
        "provider_installation {\n  network_mirror {}\n}\n",
    ] {
        for text in [format!("\u{feff}{broken}{good}"), format!("{good}{broken}")] {
            configure(context, &text);
            assert_eq!(our_token(context).as_deref(), Some("t"), "{text}");
        }
    }
    assert_eq!(context.take_fetch_messages(), "");

    let file = context.remote.cli_config();
    let shown = |text: String| text.replace(file.to_str().unwrap(), "[FILE]");
    configure(context, &format!("plugin_cache_dir = \"C:\\plugins\"\n{good}"));
    assert_eq!(our_token(context).as_deref(), Some("t"));
    snapshot!(context, shown(context.take_fetch_messages()), @r#"
    rules_terraform: warning: the CLI configuration cannot be read at [FILE]:1: a string has an unknown escape; write a backslash as \\
      fix: correct that line
    "#);

    configure(context, "credentials \"HOST\" {\n  token = planted\n}\n");
    context.set_facts(Value::Null);
    let refusal = context.failed_build("//app:run");
    snapshot!(context, shown(refusal.stderr), @r#"
    error: app/main.tf:2: cannot fetch "127.0.0.1:[PORT]/acme/private/null": the CLI configuration cannot be read at [FILE]:2: a value is missing, or a string lacks its double quotes
      fix: correct that line.
           If an external module supplies it, list its source in the hub's external
    "#);
}
