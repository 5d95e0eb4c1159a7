//! Verifying and unpacking a provider's archive.

use support::{
    files_below,
    fixture::{CliContext, Module},
    requiring,
};
use testkit::{ProviderRelease, archive, host_platform};

/// Makes `//app` need exactly this release.
fn need(context: &CliContext, release: &ProviderRelease) {
    context.app(&requiring(&[(&release.source, &release.version)]), &[], Module::new());
    context.lock("app", [release]);
}

#[test]
fn a_lock_without_zh_is_checked_by_h1() {
    let context = CliContext::new("terraform");
    let mut release = context.publish("acme/a", "1.0.0");
    release.set_archive(
        &host_platform(),
        archive::zip(&[("terraform-provider-a", b"hello\n")]).unwrap(),
    );
    context.remote.publish_provider(&release).unwrap();
    need(&context, &release);
    let lock = |hashes: &str| {
        context.write(
            "app/.terraform.lock.hcl",
            &format!("provider \"$HOST/acme/a\" {{\n version = \"1.0.0\"\n {hashes}\n}}\n"),
        )
    };
    let [right, wrong] = [
        "h1:cHkMH5jQrflmH1Bz05cnXNUV13DiW9Uv0RNu9wHUHm4=",
        "h1:T7pqKOZT6k0BuOfePTXh6+29q/oX/B7mJpFgx9UZinI=",
    ];
    lock(&format!("hashes = [\"{wrong}\"]"));
    context.failed_build("//app:run").says(&format!("got: {right} locked: {wrong}"));
    lock("");
    context
        .failed_build("//app:run")
        .says("has no hash to verify a download with fix: bazel run //app:providers_lock.update");
    lock(&format!("hashes = [\"{right}\"]"));
    context.build("//app:run");
}

#[test]
fn an_archive_cannot_write_outside_its_repository() {
    let context = CliContext::new("terraform");
    let mut release = context.publish("acme/slip", "1.0.0");
    release.set_archive(
        &host_platform(),
        archive::zip(&[("terraform-provider-slip_v1", b"x"), ("../../escaped", b"x")]).unwrap(),
    );
    context.remote.publish_provider(&release).unwrap();
    need(&context, &release);
    context
        .failed_build("//app:run")
        .says("its entry \"../../escaped\" leads out of the destination");
    assert!(!files_below(context.scratch.path()).iter().any(|file| file.ends_with("/escaped")));
}
