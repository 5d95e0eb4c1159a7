//! The sources that the engine fetches for us: buckets, OCI, Mercurial, absolute paths and archives in git.

use super::{
    lock_with, locking::ask, native::assert_same_as_native, plan, resolve_request, upgrade,
    write_app,
};
use serde_json::json;
use support::{
    GitRepository, Outcome, TOOLBOX,
    fixture::CliContext,
    remote_modules::{call, call_and_show, publish, text_output},
};
use testkit::{Moto, Response, archive};
use tf_protocol::outdated::Row;

with_both_engines!(
    #[ignore = "slow"]
    an_absolute_path_is_pinned_and_an_edit_there_is_noticed,
    #[ignore = "slow"]
    an_archive_on_disk_or_in_git_is_unpacked,
    an_address_that_the_engine_refuses_is_its_error,
);

fn zip_of(text: &str) -> Vec<u8> {
    let module = text_output(text);
    archive::zip(&[
        ("main.tf", module.as_bytes()),
        ("sub/main.tf", module.as_bytes()),
        ("run.sh", b""),
        ("builds/", b""),
        ("builds/empty/", b""),
        (".git/config", b"the author's"),
    ])
    .unwrap()
}

/// Writes the file of pins, and gives it.
fn pins(context: &CliContext) -> String {
    let report = lock_with(context, "write", resolve_request(context));
    assert!(!report.contains("error"), "{report}");
    context.read("$E_pins.json")
}

fn outdated(context: &CliContext) -> Vec<Row> {
    ask(context, "outdated", resolve_request(context), json!({}), &[]).outdated.modules
}

/// One case for both engines, because moto takes seconds to start.
#[test]
#[ignore = "slow"]
fn an_s3_object_or_prefix_is_pinned_without_its_keys() {
    let moto = Moto::start(&TOOLBOX).unwrap();
    for engine in ["terraform", "tofu"] {
        let context = &mut CliContext::new(engine);
        context.add_environment(moto.environment());
        let put =
            |key: &str, content: &[u8]| moto.put_object(&format!("/state/{key}"), content).unwrap();
        put("vpc.zip", &zip_of("object"));
        put("dir/main.tf", text_output("prefix").as_bytes());
        let keys = "aws_access_key_id=planted-id&aws_access_key_secret=planted%2Bsecret";
        let calls = [
            call_and_show(
                "a",
                &format!("s3::https://s3.amazonaws.com/state/vpc.zip//sub?{keys}"),
                "",
            ),
            call_and_show("b", "s3.amazonaws.com/state/dir/", ""),
        ];
        write_app(context, &calls.concat());
        plan(context).passes().says("a = \"object\"").says("b = \"prefix\"");
        assert_same_as_native(context);
        let first = pins(context);
        assert!(
            first.contains("dependency s3::https://s3.amazonaws.com/state/vpc.zip\""),
            "{first}"
        );
        assert!(!first.contains("planted"), "{first}");
        context.edit("app/main.tf", "planted-id", "planted-new-id");
        assert_eq!(pins(context), first);

        put("dir/main.tf", text_output("changed").as_bytes());
        context.forget_repositories();
        let refusal = context.failed_build("//app:run");
        refusal.says("its files have changed since it was pinned");
        upgrade(context, &[&refusal.after("lock -- -upgrade ")]);
        plan(context).passes().says("b = \"changed\"");

        put("vpc.zip", &zip_of("replaced"));
        lock_with(context, "upgrade", resolve_request(context));
        assert!(context.take_fetch_messages().contains("in a bucket keep their pins"));

        context.edit("app/main.tf", "vpc.zip", "absent.zip");
        context.failed_build("//app:run").says("NoSuchKey").never_says("planted");
        write_app(context, &call("m", "s3.amazonaws.com/state/mistyped/", ""));
        context.failed_build("//app:run").says("there are no files at that address");
        assert!(!context.take_fetch_messages().contains("planted"));
    }
}

#[test]
fn an_archive_keeps_its_empty_directories() {
    let context = &CliContext::new("terraform");
    context.write("packed/main.tf", &text_output("tar"));
    fs_err::create_dir_all(context.path("packed/builds/empty")).unwrap();
    Outcome::of(
        context.command("tar", "-czf packed.tgz -C packed .").current_dir(context.path("")),
    )
    .passes();
    context
        .remote
        .serve("/m.tgz", Response::bytes(fs_err::read(context.path("packed.tgz")).unwrap()));
    context.remote.serve("/m.zip", Response::bytes(zip_of("zip")));
    let calls = [("a", "/m.tgz"), ("b", "/m.zip")]
        .map(|(name, path)| call(name, &context.remote.url(path), ""));
    write_app(context, &calls.concat());
    assert_same_as_native(context);
}

#[test]
fn a_failed_connection_is_not_blamed_on_a_login() {
    let context = &CliContext::new("tofu");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    write_app(context, &call("m", &format!("oci://{closed}/modules/vpc"), ""));
    context.failed_build("//app:run").says("once that can be reached").never_says("log in");

    let command = context.command("true", "");
    let (_, authorities) = command.get_envs().find(|(name, _)| *name == "SSL_CERT_FILE").unwrap();
    fs_err::write(authorities.unwrap(), "").unwrap();
    let host = context.remote.secure_host();
    write_app(context, &call("m", &format!("oci://{host}/modules/vpc"), ""));
    context.failed_build("//app:run").says("SSL_CERT_FILE").never_says("log in");
}

#[test]
fn a_gcs_object_is_pinned_by_its_files() {
    for engine in ["terraform", "tofu"] {
        let context = &mut CliContext::new(engine);
        let emulator = context.remote.url("");
        context.export("STORAGE_EMULATOR_HOST", &emulator);
        context.export("GOOGLE_OAUTH_ACCESS_TOKEN", "planted-token");
        // Otherwise Google's library asks whether this is one of its machines.
        context.export("GCE_METADATA_HOST", emulator.trim_start_matches("http://"));
        context.remote.serve("/modules/vpc.zip", Response::bytes(zip_of("gcs")));
        let source = "gcs::https://www.googleapis.com/storage/v1/modules/vpc.zip";
        write_app(context, &call_and_show("m", source, ""));
        plan(context).passes().says("m = \"gcs\"");
        assert_same_as_native(context);
        assert!(pins(context).contains("\"files\":\"h1:"));

        context.remote.serve("/modules/vpc.zip", Response::bytes(zip_of("replaced")));
        let row = &outdated(context)[0];
        assert!(row.fitting.is_none() && row.newest.is_some() && row.newest != row.pinned);
    }
}

#[test]
fn an_oci_digest_names_its_package_wherever_the_tag_goes() {
    let context = &CliContext::new("tofu");
    let digest = context.remote.publish_oci_module("modules/vpc", "v1", &zip_of("first"));
    context.remote.publish_oci_module("modules/vpc", "v1", &zip_of("second"));
    let source = format!("oci://{}/modules/vpc//sub?digest={digest}", context.remote.secure_host());
    write_app(context, &call_and_show("m", &source, ""));
    plan(context).passes().says("m = \"first\"");
    assert_same_as_native(context);
    let row = &outdated(context)[0];
    let short = Some(format!("digest={}", &digest[..19]));
    assert_eq!([&row.pinned, &row.fitting, &row.newest], [&short, &short, &None]);
}

#[test]
fn an_oci_tag_stays_pinned_and_the_calls_in_its_package_have_pins_too() {
    let context = &CliContext::new("tofu");
    let host = context.remote.secure_host();
    let push = |text: &str| {
        let main = call("inner", "acme/inner/null", "")
            + &text_output(&format!("{text} ${{module.inner.text}}"));
        let zip = archive::zip(&[("main.tf", main.as_bytes())]).unwrap();
        context.remote.publish_oci_module("modules/vpc", "v1", &zip);
    };
    push("first");
    publish(context, "acme/inner/null", "1.0.0", &text_output("1.0.0"));
    context.remote.require_oci_login("Basic dXNlcjpwbGFudGVk");
    write_app(context, &call_and_show("m", &format!("oci://{host}/modules/vpc?tag=v1"), ""));
    context
        .failed_build("//app:run")
        .says("`tofu get` failed")
        .says("log in as you would for `tofu init`");

    let login =
        format!("oci_credentials \"{host}\" {{\nusername = \"user\"\npassword = \"planted\"\n}}\n");
    context.remote.configure_cli(&login).unwrap();
    plan(context).passes().says("m = \"first 1.0.0\"");
    assert_same_as_native(context);
    assert!(pins(context).contains("/modules/vpc?tag=v1\""));

    push("second");
    publish(context, "acme/inner/null", "1.1.0", &text_output("1.1.0"));
    plan(context).passes().says("m = \"first 1.0.0\"");
    let tags = json!({"tags": ["latest", "v1", "v2", "v3.0.0-rc1"]});
    context.remote.serve("/v2/modules/vpc/tags/list", Response::json(&tags));
    let rows = outdated(context);
    let row = rows.iter().find(|row| row.name.starts_with("oci://")).unwrap();
    assert!(row.fitting.is_some() && row.fitting != row.pinned);
    assert_eq!(row.newest.as_deref(), Some("tag=v2"));

    context.requests();
    upgrade(context, &[&format!("oci://{host}/modules/vpc")]);
    assert!(
        !context.requests().iter().any(|path| path.ends_with("/versions")),
        "the engine has followed a call"
    );
    plan(context).passes().says("m = \"second 1.0.0\"");
}

#[test]
fn a_registry_may_name_such_a_source_and_no_part_of_that_is_shown() {
    let context = &CliContext::new("tofu");
    let host = context.remote.secure_host();
    context.remote.publish_oci_module("planted/vpc", "latest", &zip_of("named"));
    context.remote.publish_module(
        "acme/vpc/null",
        "1.0.0",
        &format!("oci://{host}/planted/vpc//sub"),
    );
    context.remote.publish_module("acme/gone/null", "1.0.0", &format!("oci://{host}/planted/gone"));
    write_app(context, &call_and_show("m", "acme/vpc/null", ""));
    plan(context).passes().says("m = \"named\"");
    assert_same_as_native(context);
    assert!(!pins(context).contains("planted"));

    write_app(context, &call("m", "acme/gone/null", ""));
    context.failed_build("//app:run").says("`tofu get` failed").never_says("planted");
}

#[test]
#[ignore = "slow"]
fn a_mercurial_revision_is_pinned_without_its_history() {
    let path = format!(
        "{}:{}",
        TOOLBOX.extra("MERCURIAL").unwrap().join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    for engine in ["terraform", "tofu"] {
        let context = &mut CliContext::new(engine);
        context.export("PATH", &path);
        let dir = context.home.path().join("repository");
        let commit = |text: &str| {
            context.write(&format!("{}/main.tf", dir.display()), &text_output(text));
            let line = "commit --addremove --user test --message change";
            Outcome::of(context.command("hg", line).current_dir(&dir)).passes();
        };
        Outcome::of(&mut context.command("hg", &format!("init {}", dir.display()))).passes();
        commit("first");
        commit("second");
        write_app(context, &call_and_show("m", &format!("hg::file://{}?rev=0", dir.display()), ""));
        plan(context).passes().says("m = \"first\"");

        commit("third");
        context.forget_repositories();
        plan(context).passes().says("m = \"first\"");
    }
}

fn an_absolute_path_is_pinned_and_an_edit_there_is_noticed(context: &CliContext) {
    let dir = context.home.path().join("my modules").display().to_string();
    context.write(&format!("{dir}/../shared.tf"), &text_output("first"));
    context.link(&format!("{dir}/vpc/main.tf"), "../../shared.tf");
    context.link(&format!("{dir}/dangling"), "nowhere");
    write_app(context, &call_and_show("m", &format!("{dir}//vpc"), ""));
    plan(context).passes().says("m = \"first\"");
    context.native("app", "init").passes();
    context.native("app", "plan -no-color").passes().says("m = \"first\"");
    context.remove("app/.terraform");
    pins(context);

    context.write(&format!("{dir}/vpc/terraform.tfstate"), &json!({"version": 4}).to_string());
    context.write(&format!("{dir}/vpc/.main.tf.swp"), "");
    context.build("//app:run");
    context.write(&format!("{dir}/../shared.tf"), &text_output("second"));
    context.failed_build("//app:run").says("its files have changed since it was pinned");
    upgrade(context, &[&format!("{dir}/")]);
    plan(context).passes().says("m = \"second\"");

    // Two directories with the same files are still two.
    let twins = ["one", "two"].map(|name| format!("{dir}/../{name}"));
    twins.iter().for_each(|twin| context.write(&format!("{twin}/main.tf"), ""));
    write_app(context, &(call("a", &twins[0], "") + &call("b", &twins[1], "")));
    context.build("//app:run");
    context.write(&format!("{}/more.tf", twins[1]), "");
    context.failed_build("//app:run").says("two: its files have changed");

    write_app(context, &call("m", &format!("{}//child", context.workspace.display()), ""));
    context.failed_build("//app:run").says("write a path that starts with ./ or ../");
}

fn an_archive_on_disk_or_in_git_is_unpacked(context: &CliContext) {
    let repository = GitRepository::new(context, "acme/archives");
    let zip = repository.dir.join("vpc.zip");
    fs_err::write(&zip, zip_of("zipped")).unwrap();
    repository.commit(&[]);
    let calls = [
        call_and_show("a", &format!("{}//sub", zip.display()), ""),
        call_and_show("b", &format!("git::file://{}?ref=main", zip.display()), ""),
    ];
    write_app(context, &calls.concat());
    plan(context).passes().says("a = \"zipped\"").says("b = \"zipped\"");
    assert_same_as_native(context);
}

fn an_address_that_the_engine_refuses_is_its_error(context: &CliContext) {
    write_app(
        context,
        &call("m", "s4::https://user:planted@files.test/m?aws_access_token=planted", ""),
    );
    let refusal = "download not supported for scheme 's4'";
    context.native("app", "get -no-color").fails().says("'s4'");
    context
        .failed_build("//app:run")
        .says(refusal)
        .says("correct the source")
        .never_says("planted");
}
