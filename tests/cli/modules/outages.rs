//! A failure that may go away stops only what needs the thing, and is never remembered.

use super::{write_app, write_roots};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};
use support::{
    GitRepository,
    fixture::{CliContext, Hub, Module},
    remote_modules::{call, publish},
    requiring,
};
use testkit::{ProviderRelease, Request, Response};

/// Lets requests whose path has `part` hang, until the flag is set.
fn hang(context: &CliContext, part: &'static str) -> Arc<AtomicBool> {
    let is_back = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_back);
    context.remote.intercept(move |request: &Request| {
        while request.path.contains(part) && !flag.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(50));
        }
        None
    });
    is_back
}

/// Serves `/r.git` by git's plain-file protocol.
fn serve_repository(context: &CliContext) {
    let repository = GitRepository::new(context, "acme/silent");
    repository.commit(&[("main.tf", "")]);
    repository.git("update-server-info");
    let dir = repository.dir.join(".git");
    for name in support::files_below(&dir) {
        context.remote.serve(&format!("/r.git/{name}"), Response::file(dir.join(&name)));
    }
}

#[test]
fn a_module_that_cannot_be_had_stops_only_its_callers_until_it_is_back() {
    // At each step of getting a module, and both before and after it is pinned.
    for (part, is_pinned) in [
        ("/bad/null/versions", false),
        ("/bad/null/1.0.0", true),
        ("bad/null-1", false),
        ("bad/null-1", true),
    ] {
        for status in [401, 503] {
            let context = &mut CliContext::new("terraform");
            context.export("TF_REGISTRY_DISCOVERY_RETRY", "0");
            for name in ["bad", "good"] {
                publish(context, &format!("acme/{name}/null"), "1.0.0", &format!("# {name}"));
            }
            let roots =
                ["bad", "good"].map(|name| (name, call("m", &format!("acme/{name}/null"), "")));
            write_roots(context, &roots);
            if is_pinned {
                let mut request = super::resolve_request(context);
                request["tags"][0]["roots"][0]["path"] = "bad/main.tf".into();
                super::resolve(context, &request);
            }
            context.remote.intercept(move |request| {
                request.path.contains(part).then(|| Response::status(status))
            });
            context.build("//good:run");
            let refusal = context.failed_build("//bad:run");
            assert_eq!(
                refusal.stderr.matches("error: bad/main.tf:2: cannot fetch").count(),
                1,
                "{refusal}"
            );
            assert_eq!(context.facts().to_string().contains("acme/bad"), is_pinned);

            context.remote.intercept(|_| None);
            context.build("//bad:run");
        }
    }
}

#[test]
fn a_provider_that_cannot_be_had_stops_only_the_roots_that_need_it() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_DISCOVERY_RETRY", "0");
    let [good, down, forged] =
        ["good", "down", "forged"].map(|name| context.publish(&format!("acme/{name}"), "1.0.0"));
    context.lock("", [&good, &down, &forged]);
    context.hub("deps", Hub::new().lock("//:.terraform.lock.hcl"));
    for release in [&good, &down, &forged] {
        context.root(
            release.name(),
            &requiring(&[(&release.source, "1.0.0")]),
            Module::new().dep("@deps"),
        );
    }
    context
        .remote
        .publish_provider(&ProviderRelease::inert("acme/forged", "1.0.0", "other").unwrap())
        .unwrap();
    context
        .remote
        .intercept(|request| request.path.contains("/down/").then(|| Response::status(503)));

    context.build("//good:run");
    snapshot!(context, context.take_fetch_messages(), @"
    rules_terraform: provider [HOST]/acme/down 1.0.0 for [PLATFORM] was not fetched; building a target that needs it tells why
    rules_terraform: provider [HOST]/acme/forged 1.0.0 for [PLATFORM] was not fetched; building a target that needs it tells why
    ");
    snapshot!(context, context.failed_build("//down:run"), @"
    exit code: 1
    --- stderr
    error: .terraform.lock.hcl:12: cannot look up provider [HOST]/acme/down 1.0.0 for [PLATFORM]: GET [URL]/v1/providers/acme/down/1.0.0/download/linux/amd64 failed: 503 Service Unavailable (attempt 1)
      fix: run the command again once the host can be reached; nothing was recorded
    ");
    let refusal = context.failed_build("//forged:run");
    refusal.says("error: .terraform.lock.hcl:23: provider registry.terraform.io/acme/forged 1.0.0");

    context.remote.intercept(|_| None);
    context.remote.publish_provider(&forged).unwrap();
    context.build("//down:run");
    context.build("//forged:run");
}

#[test]
fn a_reply_that_drips_meets_the_deadline_and_is_not_asked_for_twice() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "1");
    context.remote.serve("/v1/modules/acme/drip/null/versions", Response::drip());
    write_app(context, &call("m", "acme/drip/null", ""));
    context.failed_build("//app:run").says("versions failed: it timed out");
    assert_eq!(context.requests().len(), 1);
}

#[test]
fn a_silent_registry_gets_only_a_moment_until_it_is_back() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "3");
    publish(context, "acme/silent/null", "1.0.0", "");
    write_app(context, &call("m", "acme/silent/null", ""));
    let is_back = hang(context, "/versions");
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "acme/silent/null": GET [URL]/v1/modules/acme/silent/null/versions failed: it timed out
      fix: run the command again once the host can be reached; nothing was recorded.
           If an external module supplies it, list its source in the hub's external
    "#);
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "acme/silent/null": GET [URL]/v1/modules/acme/silent/null/versions failed: it timed out
      fix: run the command again once the host can be reached; nothing was recorded.
           The host was given only a moment, because it has just failed. To wait the full time, delete [SCRATCH]/notes/outage-[ID].
           If an external module supplies it, list its source in the hub's external
    "#);

    is_back.store(true, SeqCst);
    context.build("//app:run");
    assert_eq!(fs_err::read_dir(context.scratch.path().join("notes")).unwrap().count(), 0);
}

#[test]
fn a_silent_git_server_gets_only_a_moment_until_it_is_back() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "2");
    serve_repository(context);
    write_app(context, &call("m", "git::$URL/r.git", ""));
    let is_back = hang(context, "/r.git/");
    context.failed_build("//app:run").says("git ls-remote timed out").never_says("only a moment");
    context.failed_build("//app:run").says("git ls-remote timed out").says("only a moment");
    is_back.store(true, SeqCst);
    context.build("//app:run");
}

#[test]
fn the_downloader_is_not_sent_to_a_host_that_is_still_silent() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "2");
    let url = support::remote_modules::serve_zip(context, "slow.zip", &[("main.tf", "")]);
    write_app(context, &call("m", &url, ""));
    context.remote.intercept(|_| {
        std::thread::sleep(Duration::from_secs(2));
        Some(Response::status(504))
    });
    context.failed_build("//app:run").says("slow.zip failed");
    context.remote.take_requests();
    context.failed_build("//app:run").says("is still down");
    let methods: Vec<_> =
        context.remote.take_requests().into_iter().map(|request| request.method).collect();
    assert_eq!(methods, ["HEAD"]);
    context.remote.intercept(|_| None);
    context.build("//app:run");
}

#[test]
fn an_archive_that_drips_meets_the_deadline() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "1");
    context.remote.serve("/drip.zip", Response::drip());
    write_app(context, &call("m", "$URL/drip.zip", ""));
    context.failed_build("//app:run").says("drip.zip failed: it timed out");
}

#[test]
fn a_git_server_that_stalls_after_its_listing_is_noted_too() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_CLIENT_TIMEOUT", "1");
    serve_repository(context);
    write_app(context, &call("m", "git::$URL/r.git", ""));
    let is_back = hang(context, "/r.git/objects/");
    context.failed_build("//app:run").says("git fetch failed");
    assert_eq!(fs_err::read_dir(context.scratch.path().join("notes")).unwrap().count(), 1);
    is_back.store(true, SeqCst);
}

#[test]
fn a_private_registrys_404_is_not_remembered() {
    let context = &CliContext::new("terraform");
    let host = context.remote.secure_host();
    context.remote.intercept(|_| Some(Response::status(404)));
    write_app(context, &call("m", &format!("{host}/acme/hidden/null"), ""));
    let dir = context.output_base().join("extension");
    let plan = context.run_fetch_job(&dir, "resolve", &super::resolve_request(context));
    assert_eq!(plan.ok().unwrap()["must_retry"], true);
}
