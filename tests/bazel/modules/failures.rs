//! Whom a failure concerns, and how lookups behave under strain.

use super::{call, publish, saying, scanned, serve_zip, shown};
use crate::context::BazelContext;
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};
use testkit::Response;

#[test]
fn what_follows_from_the_files_fails_only_the_targets_that_need_it() {
    let context = BazelContext::new("terraform");
    publish(&context, "scoped/fine/null", "1.0.0", &saying("fine"));
    publish(&context, "scoped/ping/null", "1.0.0", &call("pong", "scoped/pong/null", ""));
    publish(&context, "scoped/pong/null", "1.0.0", &call("ping", "scoped/ping/null", ""));
    publish(&context, "scoped/broken/null", "1.0.0", "\nlocals {\n");
    publish(&context, "scoped/climber/null", "1.0.0", &call("up", "../up", ""));
    let cases = [
        ("module {".to_owned(), "r0/main.tf:1: syntax error"),
        (
            call("m", "scoped/fine/null", "version = \"~> 2.0\""),
            "no version of registry.terraform.io/scoped/fine/null matches \"~> 2.0\"; the newest are [1.0.0]",
        ),
        (call("m", "scoped/absent/null", ""), "scoped/absent/null is not in the registry"),
        (call("m", "oci://registry.test/m", ""), "oci:// sources cannot be fetched"),
        (
            call("m", "git::ssh://git.test/r?sshkey=planted", ""),
            "git sources with sshkey= cannot be fetched",
        ),
        (call("m", "scoped/ping/null", ""), "module \"m.pong.ping\" is a cycle"),
        (call("m", "scoped/broken/null", ""), "scoped/broken/null//main.tf:2: syntax error"),
        (call("m", "scoped/climber/null", ""), "\"../up\" leads out of the package"),
        (
            call("m", "scoped/fine/null//nowhere", ""),
            "the package has no configuration in \"nowhere\"",
        ),
        (call("m", "modules/vpc", ""), "a local path starts with ./ or ../"),
        (call("m", "$URL/plain.zip", ""), "only over https, or with a checksum"),
    ];
    for ((main, _), n) in cases.iter().zip(0..) {
        context.root(&format!("r{n}"), main, "deps = ['@deps']");
    }
    context.root("fine", &call("m", "scoped/fine/null", ""), "deps = ['@deps']");
    context.root(
        "unlisted",
        &call("m", "scoped/ping/null", "version = \"1.0.0\""),
        "deps = ['@deps']",
    );
    context.hub(
        "deps",
        &format!(
            "root = '//fine:main.tf', roots = ['//r%d:main.tf' % n for n in range({})]",
            cases.len()
        ),
    );
    let outcome = context.test("--keep_going --test_lang_filters=terraform_validate //...");
    for (_, message) in cases {
        outcome.says(message);
    }
    outcome
        .fails()
        .says("//fine:validate PASSED")
        .says("roots = [\"//unlisted:main.tf\"]")
        .never_says("Traceback")
        .never_says("planted");
}

#[test]
fn lookups_overlap_within_a_bound_and_wait_as_long_as_they_are_told() {
    let context = BazelContext::new("terraform");
    let names: Vec<_> = (0..40).map(|n| format!("many/m{n}/null")).collect();
    names.iter().for_each(|name| publish(&context, name, "1.0.0", ""));
    scanned(
        &context,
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
    context.bazel("query @deps//:all").passes();
    assert!((2..=16).contains(&seen_most.load(SeqCst)));
    let times = seen_throttled.lock().unwrap();
    assert!(times.len() == 2 && times[1] - times[0] >= Duration::from_secs(2));
}

#[test]
fn silence_and_oversized_or_unsafe_replies_are_refused() {
    let context = BazelContext::new("terraform");
    scanned(&context, &shown("m", "limits/a/null", ""));
    context.remote.intercept(|request| {
        request.path.ends_with("/versions").then(|| {
            std::thread::sleep(Duration::from_secs(5));
            Response::status(200)
        })
    });
    context
        .bazel("TF_REGISTRY_CLIENT_TIMEOUT=1 TF_REGISTRY_DISCOVERY_RETRY=0 build //app:run")
        .fails()
        .says("timed out");
    context.remote.intercept(|request| {
        request.path.ends_with("/versions").then(|| Response::bytes(vec![b' '; 33 << 20]))
    });
    context.bazel("build //app:run").fails().says("the reply is larger than 32 MiB");
    context.remote.intercept(|request| {
        request.path.ends_with("/versions").then(|| Response::bytes("<html>Please log in"))
    });
    context.bazel("build //app:run").fails().says("does not follow the protocol");

    context.write(
        "app/main.tf",
        &shown("m", &serve_zip(&context, "slip.zip", &[("../outside.tf", "")]), ""),
    );
    context
        .bazel("build //app:run")
        .fails()
        .says("app/main.tf:2: cannot resolve")
        .says("leads out of the destination");
}
