//! Whom a failure concerns, and how lookups behave under strain.

use super::{failures_of, resolve, resolve_request, write_app, write_roots};
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};
use support::{
    fixture::{CliContext, Module},
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

#[test]
fn what_follows_from_the_files_fails_only_the_targets_that_need_it() {
    let context = &CliContext::new("terraform");
    publish(context, "scoped/fine/null", "1.0.0", &text_output("fine"));
    publish(context, "scoped/ping/null", "1.0.0", &call("pong", "scoped/pong/null", ""));
    publish(context, "scoped/pong/null", "1.0.0", &call("ping", "scoped/ping/null", ""));
    publish(context, "scoped/broken/null", "1.0.0", "\nlocals {\n");
    publish(context, "scoped/climber/null", "1.0.0", &call("up", "../up", ""));
    let broken = [
        ("syntax", "module {".to_owned()),
        ("version", call("m", "scoped/fine/null", "version = \"~> 2.0\"")),
        ("absent", call("m", "scoped/absent/null", "")),
        ("sshkey", call("m", "git::ssh://git.test/r?sshkey=planted", "")),
        ("cycle", call("m", "scoped/ping/null", "")),
        ("package_syntax", call("m", "scoped/broken/null", "")),
        ("climber", call("m", "scoped/climber/null", "")),
        ("subdir", call("m", "scoped/fine/null//nowhere", "")),
        ("bare_path", call("m", "modules/vpc", "")),
    ];
    write_roots(context, &[&broken[..], &[("fine", call("m", "scoped/fine/null", ""))]].concat());
    let unlisted = call("m", "scoped/ping/null", "version = \"1.0.0\"");
    context.root("unlisted", &unlisted, Module::new().dep("@deps"));

    let failures = failures_of(context, broken.map(|(dir, _)| dir).into_iter().chain(["unlisted"]));
    assert!(!failures.contains("planted"), "{failures}");
    context.snapshot_settings().bind(|| insta::assert_snapshot!("broken_roots", failures));
    context.test("//fine:validate", "").passes();
}

#[test]
fn lookups_overlap_within_a_bound_and_wait_as_long_as_they_are_told() {
    let context = &CliContext::new("terraform");
    let names: Vec<_> = (0..40).map(|n| format!("many/m{n}/null")).collect();
    names.iter().for_each(|name| publish(context, name, "1.0.0", ""));
    write_app(
        context,
        &names
            .iter()
            .zip(0..)
            .map(|(name, n)| call(&format!("m{n}"), name, ""))
            .collect::<String>(),
    );

    let (now, most, throttled) =
        (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (seen_most, seen_throttled) = (Arc::clone(&most), Arc::clone(&throttled));
    context.remote.intercept(move |request| {
        if request.path.ends_with("/m7/null/versions") {
            let mut times = throttled.lock().unwrap();
            times.push(Instant::now());
            return (times.len() == 1).then(|| Response::status(429).header("Retry-After", "2"));
        }
        if request.path.ends_with("/versions") {
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(Duration::from_millis(500));
            now.fetch_sub(1, SeqCst);
        }
        None
    });
    resolve(context, &resolve_request(context));
    assert!((2..=16).contains(&seen_most.load(SeqCst)));
    let times = seen_throttled.lock().unwrap();
    assert!(times.len() == 2 && times[1] - times[0] >= Duration::from_secs(2));
}

#[test]
fn oversized_or_unsafe_replies_are_refused() {
    let context = &CliContext::new("terraform");
    write_app(context, &call_and_show("m", "limits/a/null", ""));
    let versions = "/v1/modules/limits/a/null/versions";
    context.remote.serve(versions, Response::bytes(vec![b' '; 33 << 20]));
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "limits/a/null": GET [URL]/v1/modules/limits/a/null/versions failed: the reply is larger than 32 MiB
      fix: If an external module supplies it, list its source in the hub's external
    "#);
    context.remote.serve(versions, Response::bytes("<html>Please log in"));
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "limits/a/null": the reply from [URL]/v1/modules/limits/a/null/versions does not follow the protocol: unexpected content at line 1, column 1
      fix: check that the address is a registry's, and that no proxy answers in its place.
           If an external module supplies it, list its source in the hub's external
    "#);

    let url = serve_zip(context, "slip.zip", &[("../outside.tf", "")]);
    write_app(context, &call_and_show("m", &url, ""));
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "https://127.0.0.1:[PORT]/archives/slip.zip": the package cannot be used: its entry "../outside.tf" leads out of the destination
      fix: check that the source names the module's archive or repository, and nothing larger.
           If an external module supplies it, list its source in the hub's external
    "#);
}
