//! Providers from OpenTofu's `oci_mirror`, and the logins for it, beside the engine's own `init`.

use serde_json::json;
use support::{
    fixture::{CliContext, Hub, Module},
    requiring,
};
use testkit::{ProviderRelease, Response, host_platform};

const UPDATER: &str = "//app:providers_lock.update";
const LOCK: &str = "app/.terraform.lock.hcl";

/// `user:planted`, in base64.
const LOGIN: &str = "dXNlcjpwbGFudGVk";

fn release(version: &str) -> ProviderRelease {
    ProviderRelease::inert("acme/thing", version, version).unwrap()
}

fn configure(context: &CliContext, more: &str) {
    let host = context.remote.secure_host();
    let mirror = format!(
        "provider_installation {{\n  oci_mirror {{\n    repository_template = \"{host}/p/${{namespace}}/${{type}}\"\n    include = [\"$HOST/*/*\"]\n  }}\n}}\n{more}"
    );
    context.remote.configure_cli(&context.expand(&mirror).replace("$OCI", &host)).unwrap();
}

fn write_app(context: &CliContext) {
    configure(context, "");
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root("app", &requiring(&[("acme/thing", "~> 1.0")]), Module::new().dep("@deps"));
}

#[test]
fn a_mirror_locks_and_installs_as_natively() {
    let context = &CliContext::new("tofu");
    let [old, mut wanted, too_new] = ["1.0.0", "1.10.0", "2.0.0"].map(release);
    wanted.archives.remove("windows_amd64");
    context.remote.publish_oci_providers("p/acme/thing", &[&old, &too_new, &wanted]);
    write_app(context);

    context.native("app", "init").passes();
    let native = context.read(LOCK);
    context.remove("app/.terraform");
    context.remove(LOCK);
    context
        .build_and_run(UPDATER, "")
        .passes()
        .says("acme/thing 1.10.0 (new)")
        .says("not published for windows_amd64");
    let ours = context.read(LOCK);
    assert!(native.lines().all(|line| ours.contains(line)), "{native}\n{ours}");
    assert_eq!(ours.matches("\"zh:").count(), 4);
    context.build("//app:run");
    context.native("app", "init -lockfile=readonly").passes();
    assert!(context.requests().iter().all(|path| path.starts_with("/v2/")));

    let blob = format!("/v2/p/acme/thing/blobs/sha256:{}", wanted.archives[&host_platform()].0);
    context.remote.serve(&blob, Response::bytes("other bytes"));
    context.run(UPDATER, "").fails().says("does not have that digest");
    context.forget_repositories();
    context.failed_build("//app:run").says("acme/thing");
    assert_eq!(context.read(LOCK), ours);
}

#[test]
#[ignore = "slow"]
fn a_login_is_found_where_the_engine_finds_it() {
    let context = &mut CliContext::new("tofu");
    let (host, home) = (context.remote.secure_host(), context.home.path().display().to_string());
    context.export("PATH", &format!("{home}/bin:{}", std::env::var("PATH").unwrap()));
    let answer = json!({"ServerURL": host, "Username": "user", "Secret": "planted"});
    let helper = format!("[ \"$1 $(cat)\" = 'get https://{host}' ] && echo '{answer}'");
    context.write_script(&format!("{home}/bin/docker-credential-test"), &helper);
    let mut only = release("1.0.0");
    only.archives.retain(|platform, _| *platform == host_platform());
    context.remote.publish_oci_providers("p/acme/thing", &[&only]);
    context.remote.require_oci_login(&format!("Basic {LOGIN}"));
    write_app(context);
    context.build(UPDATER);

    let block = |start: &str, password: &str| {
        format!(
            "oci_credentials \"$OCI{start}\" {{\nusername = \"user\"\npassword = \"{password}\"\n}}\n"
        )
    };
    let right_file = json!({"auths": {&host: {"auth": LOGIN}}});
    let with_nulls = json!({"auths": {&host: {"auth": LOGIN}, "other.test": null}, "credHelpers": null, "credsStore": null});
    let named = &format!(
        "oci_default_credentials {{\ndocker_style_config_files = [\"{home}/.docker/config.json\"]\n}}\n"
    );
    let not_ambient = "oci_default_credentials {\ndiscover_ambient_credentials = false\n}\n";
    let tokens = "oci_credentials \"$OCI\" {\naccess_token = \"planted-oci-token\"\nrefresh_token = \"r\"\n}\n";
    for (blocks, docker_config, works) in [
        (String::new(), json!({}), false),
        (block("/p/acme", "planted") + &block("", "planted-wrong"), json!({}), true),
        (block("/p/ac", "planted"), json!({}), false),
        (tokens.to_owned(), json!({}), true),
        (String::new(), right_file.clone(), true),
        (block("", "planted-wrong"), right_file.clone(), false),
        (not_ambient.to_owned(), right_file, false),
        (block("", "planted"), json!({"auths": null}), true),
        (block("", "planted"), json!("not Docker's"), true),
        (block("", "planted") + named, json!("not Docker's"), false),
        (String::new(), with_nulls, true),
        (String::new(), json!({"auths": {&host: {}}, "credsStore": "test"}), true),
        (String::new(), json!({"credHelpers": {&host: "test"}, "credsStore": "absent"}), true),
    ] {
        configure(context, &blocks);
        context.write(&format!("{home}/.docker/config.json"), &docker_config.to_string());
        let code = i32::from(!works);
        context.native("app", "init").exits(code);
        context.remove("app/.terraform");
        let outcome = context.run(UPDATER, "");
        outcome.exits(code).never_says("planted");
        let remedy = if blocks.contains(named) { "correct that line" } else { "docker login" };
        assert_eq!(outcome.mentions(remedy), !works, "{outcome}");
        outcome.never_says("required_providers");
    }
    context.build("//app:run");
}
