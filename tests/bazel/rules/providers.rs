//! Fetching, verifying, pooling and linking providers.

use crate::context::BazelContext;
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering};
use support::{files_below, provider, requiring};
use testkit::{ProviderRelease, Response, host_platform};

with_both_engines!(a_provider_built_in_the_repository_works_alone_and_beside_a_hub);

/// Makes `//app` need exactly this release.
fn need(context: &BazelContext, release: &ProviderRelease) {
    context.tags("");
    context.app(&requiring(&[(&release.source, &release.version)]), &[], "");
    context.lock("app", [release]);
}

fn unpacked_copies(context: &BazelContext, name: &str) -> usize {
    let mut files = files_below(&context.server().home);
    files.retain(|file| file.contains(&format!("/terraform-provider-{name}_v")));
    files.len()
}

#[test]
fn ten_roots_share_one_download_and_one_unpacked_copy() {
    let context = BazelContext::new("terraform");
    let release = context.publish("acme/pooled", "1.0.0");
    for n in 0..10 {
        context.hub(&format!("hub{n}"), &format!("lock = '//r{n}:.terraform.lock.hcl'"));
        context.root(
            &format!("r{n}"),
            &requiring(&[("acme/pooled", "1.0.0")]),
            &format!("deps = ['@hub{n}']"),
        );
        context.lock(&format!("r{n}"), [&release]);
    }
    context
        .bazel("query --noimplicit_deps 'rdeps(kind(_binary, //...), //r0:main.tf)'")
        .passes()
        .says("//r0:run")
        .never_says("//r1:run");
    assert_eq!(context.requests(), [""; 0], "a query follows every branch of a select");
    context.build("//...");
    assert_eq!(
        context.requests(),
        [release.lookup_path(&host_platform()), release.archive_path(&host_platform())]
    );
    assert_eq!(unpacked_copies(&context, "pooled"), 1);

    // Only what starts the provider or the engine may have the provider's bytes among its inputs.
    let mnemonics = |expression: &str| -> Vec<String> {
        let actions = context.bazel(&format!("aquery --include_commandline=false '{expression}'"));
        let lines = actions.passes().stdout.lines();
        lines.filter_map(|line| Some(line.trim().strip_prefix("Mnemonic: ")?.to_owned())).collect()
    };
    let mut readers = mnemonics("inputs(\".*terraform-provider-pooled.*\", deps(//r0:run))");
    readers.sort();
    assert_eq!(readers, ["RunfilesTree", "TerraformProviderSchema"]);
    let schema_users =
        |target: &str| mnemonics(&format!("inputs(\".*[.]schema\", deps({target}))"));
    assert_eq!(schema_users("//r0:run"), ["RunfilesTree"]);
}

#[test]
fn a_run_links_its_provider_and_a_new_lock_leaves_bazels_lock_alone() {
    let context = BazelContext::new("terraform");
    let main = "resource \"null_resource\" \"a\" {\n provisioner \"local-exec\" { command = \"find .terraform/providers -type f -o -type l -printf 'linked %f\\n'\" }\n}";
    context.app(&main.replace('\n', "\n ").replace("%f\\n", "%f\\\\n"), &["null"], "");
    context
        .bazel("run //app:run -- apply -auto-approve")
        .passes()
        .says("linked terraform-provider-null_v");

    let before = context.read("MODULE.bazel.lock");
    context.lock("app", [provider("null"), provider("random")]);
    let saved_on_windows = [
        b"\xef\xbb\xbf# caf\xe9\r\n",
        context.read("app/.terraform.lock.hcl").replace('\n', "\r\n").as_bytes(),
    ]
    .concat();
    fs_err::write(context.path("app/.terraform.lock.hcl"), saved_on_windows).unwrap();
    context.bazel("run --lockfile_mode=error //app:run -- plan").passes().says("No changes");
    assert_eq!(context.read("MODULE.bazel.lock"), before);
}

#[test]
fn a_hubs_parts_can_be_used_one_by_one_and_follow_the_target_platform() {
    let context = BazelContext::new("terraform");
    let dashed = context.publish("my-org/two-words", "1.0.0");
    context.app("resource \"null_resource\" \"a\" {}\n", &[], "");
    context.lock("app", [provider("null"), &dashed]);
    context.add_targets(
        "app",
        "$E_module(name = 'single', srcs = ['main.tf'], lock = '.terraform.lock.hcl', deps = ['@deps//hashicorp_null', '@deps//:modules'])
         $E_module(name = 'group', srcs = ['main.tf'], deps = ['@deps//:providers', '@deps//hashicorp_null'])
         [$E_validate_test(name = name + '_test', target = name) for name in ['single', 'group']]
         platform(name = 'mac', constraint_values = ['@platforms//os:osx', '@platforms//cpu:x86_64'])",
    );
    context.test("//app:single_test //app:group_test").passes();
    context.requests();
    context.build("--platforms=//app:mac @deps//my-org_two_words");
    assert_eq!(
        context.requests(),
        [dashed.lookup_path("darwin_amd64"), dashed.archive_path("darwin_amd64")]
    );
}

#[test]
fn an_archive_that_the_lock_does_not_vouch_for_is_not_installed() {
    let context = BazelContext::new("terraform");
    let (platform, honest) = (host_platform(), context.publish("acme/swapped", "1.0.0"));
    need(&context, &honest);
    let forged = ProviderRelease::inert("acme/swapped", "1.0.0", "forged").unwrap();
    let [locked, got] =
        [&honest, &forged].map(|release| format!("zh:{}", release.archives[&platform].0));
    let refused = || {
        let outcome = context.bazel("build //app:run");
        outcome.fails().says(&format!("error: app/.terraform.lock.hcl:1: provider registry.terraform.io/acme/swapped 1.0.0 for {platform} does not match the lock"));
        outcome.says(&format!("from: the registry registry.terraform.io got: {got}")).says(&locked);
        assert_eq!(unpacked_copies(&context, "swapped"), 0);
    };
    context.remote.publish_provider(&forged).unwrap();
    refused();

    // The registry tells the truth, and only the download is swapped.
    let url = "https://cdn.test/swapped.zip";
    context.remote.serve(
        &honest.lookup_path(&platform),
        Response::json(&json!({"download_url": url, "shasum": &locked[3..]})),
    );
    context.remote.serve("/cdn.test/swapped.zip", forged.archives[&platform].1.clone());
    refused();

    context.remote.publish_provider(&honest).unwrap();
    context.build("//app:run");

    // The pooled package is here now, and another root's lock still has its own say.
    context.hub("second", "lock = '//second:.terraform.lock.hcl'");
    context.root("second", &requiring(&[("acme/swapped", "1.0.0")]), "deps = ['@second']");
    context.lock("second", [&forged]);
    context.bazel("build //second:run").fails().says(
        "error: second/.terraform.lock.hcl:1: provider registry.terraform.io/acme/swapped 1.0.0",
    );
    context.build("//app:run");
}

#[test]
fn an_outage_is_retried_and_not_remembered_while_a_404_means_unpublished() {
    let context = BazelContext::new("terraform");
    need(&context, &context.publish("acme/flaky", "1.0.0"));
    let is_lookup = |request: &testkit::Request| request.path.starts_with("/v1/providers");
    context.remote.intercept(move |request| is_lookup(request).then(|| Response::status(503)));
    context
        .bazel("build //app:run")
        .fails()
        .says("cannot look up provider registry.terraform.io/acme/flaky 1.0.0")
        .says("503 Service Unavailable (attempt 4)");
    assert_eq!(context.requests().len(), 4);
    let calls = AtomicUsize::new(0);
    context.remote.intercept(move |request| {
        (is_lookup(request) && calls.fetch_add(1, Ordering::SeqCst) < 2)
            .then(|| Response::status(500))
    });
    context.build("//app:run");

    let release = ProviderRelease::inert("acme/elsewhere", "1.0.0", "late").unwrap();
    need(&context, &release);
    context.root("spared", "", "deps = ['@deps']");
    context.build("//spared:run");
    let outcome = context.bazel("build //app:run");
    outcome.fails().says(&format!("acme/elsewhere 1.0.0 for {} cannot be installed: that version was never published for that platform", host_platform()));
    context.remote.publish_provider(&release).unwrap();
    context.bazel(&outcome.after("To look again: bazel ")).passes();
    context.build("//app:run");
}

#[test]
fn the_registry_attribute_redirects_lookups_of_public_entries() {
    let context = BazelContext::new("terraform");
    let host = context.remote.secure_host();
    context.publish("acme/proxied", "1.0.0");
    context.hub("deps", &format!("lock = '//app:.terraform.lock.hcl', registry = '{host}'"));
    context.root("app", &requiring(&[("acme/proxied", "1.0.0")]), "deps = ['@deps']");
    context.bazel("run //app:providers_lock.update").passes();
    assert!(
        context.read("app/.terraform.lock.hcl").contains("\"registry.terraform.io/acme/proxied\"")
    );
    context.build("//app:run");
    let lookups: Vec<_> = context
        .remote
        .take_requests()
        .into_iter()
        .filter(|request| request.path.starts_with("/v1/"))
        .collect();
    assert!(!lookups.is_empty() && lookups.iter().all(|request| request.headers["host"] == host));
}

fn a_provider_built_in_the_repository_works_alone_and_beside_a_hub(context: &BazelContext) {
    let main = requiring(&[("example/null", "~> 1.0")]) + "resource \"null_resource\" \"a\" {}\n";
    context.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    context.root(
        "app",
        &format!("{main}resource \"random_pet\" \"a\" {{}}\n"),
        "deps = ['@deps', ':custom']",
    );
    fs_err::copy(
        provider("null").program.as_ref().unwrap(),
        context.path("app/terraform-provider-null"),
    )
    .unwrap();
    context.add_targets("app", "$E_provider(name = 'custom', files = ['terraform-provider-null'], source = 'example/null', version = '1.0.0')");
    context.bazel("run //app:providers_lock.update").passes();
    context.bazel("run //app:run -- plan").passes().says("2 to add");
    assert!(!context.requests().iter().any(|path| path.contains("example/null")));

    // An entry written by hand is left alone, whatever its placeholder.
    context.edit(
        "app/.terraform.lock.hcl",
        "\"h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\",",
        "\"h1:cHkMH5jQrflmH1Bz05cnXNUV13DiW9Uv0RNu9wHUHm4=\", # by hand",
    );
    context
        .bazel("run //app:providers_lock.update -- -upgrade -prune")
        .passes()
        .says("is up to date");
    context.test("//app:validate").passes();

    context.root("alone", &main, "lock = '.terraform.lock.hcl', deps = ['//app:custom']");
    context.write("alone/.terraform.lock.hcl", "provider \"$HOST/example/null\" {\n version = \"1.0.0\"\n hashes = [\"h1:placeholder\"]\n}\n");
    context.bazel("run //alone:run -- apply -auto-approve").passes().says("1 added");
}
