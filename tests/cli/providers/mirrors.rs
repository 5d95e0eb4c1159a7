//! Providers that come from the mirrors of the user's CLI configuration.

use support::{
    fixture::{CliContext, Hub, Module},
    requiring,
};
use testkit::{archive, host_platform};

with_both_engines!(mirrors_serve_those_without_a_registry);

fn mirrors_serve_those_without_a_registry(context: &CliContext) {
    let [over_https, packed, unpacked] =
        ["net/one", "disk/two", "disk/three"].map(|source| context.publish(source, "1.0.0"));
    let (platform, mirror) = (host_platform(), "./mirror");
    let zip = archive::zip(&[("terraform-provider-two_v1", context.engine.as_bytes())]).unwrap();
    context.write(
        &format!("mirror/$HOST/disk/three/1.0.0/{platform}/terraform-provider-three_v1"),
        context.engine,
    );
    context.write("mirror/$HOST/disk/two/.keep", "");
    fs_err::write(
        context.path(&format!("mirror/$HOST/disk/two/{}", packed.file_name(&platform))),
        zip,
    )
    .unwrap();
    let methods = format!(
        "filesystem_mirror {{ path = {mirror:?} }}\nnetwork_mirror {{\nurl = \"https://{}/mirror/\"\ninclude = [\"net/*\"]\n}}",
        context.remote.secure_host()
    );
    context.remote.configure_cli(&format!("provider_installation {{\n{methods}\n}}\n")).unwrap();

    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root(
        "app",
        &requiring(
            &[&over_https, &packed, &unpacked].map(|release| (release.source.as_str(), ">= 1.0")),
        ),
        Module::new().dep("@deps"),
    );
    context
        .build_and_run("//app:providers_lock.update", "")
        .passes()
        .says("disk/two 1.0.0 is not published for windows_amd64");
    context.build("//app:run");
    let requests = context.requests();
    assert!(
        requests.iter().all(|path| path.contains("/net/one/") && !path.starts_with("/v1/")),
        "{requests:?}"
    );
}
