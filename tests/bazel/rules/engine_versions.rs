//! A release of the engine for each root.

use crate::context::BazelContext;
use support::adoption::{BACKEND, DISCOVER, call};

with_both_engines!(
    each_target_uses_its_own_release_and_downloads_no_other,
    version_files_choose_the_release,
);

/// The newest version of the case's engine, and an older one.
fn versions(context: &BazelContext) -> [&'static str; 2] {
    let mut releases = context.releases().map(|release| release.version.as_str());
    [releases.next().unwrap(), releases.next().unwrap()]
}

fn requiring_exactly(version: &str) -> String {
    format!("terraform {{\n  required_version = \"{version}\"\n}}\n")
}

fn each_target_uses_its_own_release_and_downloads_no_other(context: &BazelContext) {
    let [new, old] = versions(context);
    // The third is listed by its vendor, but any attempt to download it fails.
    let sums = format!("{}  $E_1.0.1_{}.zip\n", "ab".repeat(32), testkit::host_platform());
    for site in
        ["releases.hashicorp.com/terraform/", "github.com/opentofu/opentofu/releases/download/v"]
    {
        let path = context.expand(&format!("/{site}1.0.1/$E_1.0.1_SHA256SUMS"));
        context.remote.serve(&path, testkit::Response::bytes(context.expand(&sums)));
    }
    context.tags(&format!(
        "$E.release(version = '{old}')\n$E.release(version = '1.0.1')\nuse_repo($E, '$E')"
    ));
    context.root("lib", "", "engine_version = '1.0.1'");
    context.add_targets(
        "lib",
        &format!("$E_validate_test(name = 'older', target = ':module', engine_version = '{old}')"),
    );
    context.root(
        "new",
        &(requiring_exactly(new) + &call("lib", "../lib")),
        "deps = ['//lib:module']",
    );
    context.root("old", &requiring_exactly(old), &format!("engine_version = '{old}'"));
    context.add_targets(
        "old",
        &format!(
            "$E_binary(name = 'trial', root = ':module', engine_version = '{new}')
             $E_binary(name = 'unknown', root = ':module', engine_version = '1.2.3', tags = ['manual'])
             $E_stack(name = 'both', binaries = [':run', '//new:run'])"
        ),
    );

    context.test("//new:all //old:all //lib:older").passes();
    let aspects = "--aspects=@rules_terraform//$E:defs.bzl%$E_validate_aspect,@rules_terraform//$E:defs.bzl%$E_fmt_aspect";
    context.build(&format!(
        "{aspects} --output_groups=$E_validate_checks,$E_fmt_checks //new:module //old:module"
    ));
    context.bazel("run //old:run -- version").passes().says(&format!("v{old}"));
    context.bazel(&format!("run @$E//:{old} -- version")).passes().says(&format!("v{old}"));
    context.bazel("run //old:both -- plan").passes();
    context.bazel("run //old:providers_lock.update").passes();
    context.write("old/more.tf", "locals {\na=1\n}\n");
    context.bazel("run @rules_terraform//$E:format -- //old/...").passes().says("old/more.tf");
    assert_eq!(context.read("old/more.tf"), "locals {\n  a = 1\n}\n");
    let requests = context.remote.take_requests();
    assert!(
        !requests
            .iter()
            .any(|request| request.path.contains("1.0.1_") && request.path.ends_with(".zip"))
    );
    assert!(context.read("MODULE.bazel.lock").contains(&"ab".repeat(32)));

    let misfit = context.bazel("run //old:trial -- plan");
    misfit
        .fails()
        .says(&format!("old/main.tf:2: required_version is \"{old}\""))
        .says("engine_version");
    context
        .bazel("build //old:unknown")
        .fails()
        .says("engine_version is \"1.2.3\"")
        .says(&context.expand("add $E.release(version = \"1.2.3\")"));
    context.test("//lib:validate").fails().says(&context.expand("cannot download $E 1.0.1"));
}

fn version_files_choose_the_release(context: &BazelContext) {
    let [new, old] = versions(context);
    let (package, other) =
        if context.engine == "tofu" { ("opentofu", "terraform") } else { ("terraform", "tofu") };
    context.tags(DISCOVER);
    context.write(&format!(".{package}-version"), "0.0.1\n");
    context.write(
        "legacy/.tool-versions",
        &format!("\u{feff}# Ours.\r\nnodejs 20.1.0\r\n{package} {old} 1.0.0\r\n"),
    );
    context.write("legacy/app/main.tf", &format!("{BACKEND}\n{}", requiring_exactly(old)));
    context.write(
        "app/main.tf",
        &format!("{BACKEND}\n{}{}", requiring_exactly(new), call("lib", "../lib")),
    );
    context.write("lib/BUILD.bazel", &format!("# gazelle:tf_check_engines $E@{old} {other}\n"));
    context.write("lib/main.tf", "resource \"null_resource\" \"a\" {}\n");

    context.bazel("run @rules_terraform//$E:generate").passes().never_says("warning");
    context.bazel("run @rules_terraform//$E:lock").passes();
    context
        .test("//...")
        .passes()
        .says(&context.expand(&format!("//lib:validate.$E-{old}")))
        .says(&format!("//lib:validate.{other}"));
    context.bazel("run //legacy/app:$E -- plan").passes();
    assert!(context.read("$E_pins.json").contains(old));
    // The other engine's entries stay out of the root's lock.
    assert_eq!(context.read("lib/.terraform.lock.hcl").matches("provider \"").count(), 2);
    assert_eq!(context.read("app/.terraform.lock.hcl").matches("provider \"").count(), 1);
}
