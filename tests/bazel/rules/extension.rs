//! The extension's tags, the toolchains and the helper binaries.

use crate::context::BazelContext;
use support::{HELPERS, provider};
use testkit::{Response, host_platform};

with_both_engines!(
    any_release_is_fetched_by_checksums_that_become_a_fact,
    the_default_release_is_the_newest_shipped_one
);

fn any_release_is_fetched_by_checksums_that_become_a_fact(context: &BazelContext) {
    let [newest, older] =
        [0, 1].map(|index| context.releases().nth(index).unwrap().version.as_str());
    context.root("app", "", "");
    context.edit("MODULE.bazel", newest, older);
    context.bazel("run //app:run -- version").passes().says(&format!("v{older}"));
    assert!(context.read("MODULE.bazel.lock").contains(&format!("\"{older}\": {{")));

    context.remote.intercept(|_| Some(Response::status(404)));
    context.hub("forces_an_evaluation", "lock = '//app:.terraform.lock.hcl'");
    context.bazel("run //app:run -- version").passes().says(&format!("v{older}"));
}

fn the_default_release_is_the_newest_shipped_one(context: &BazelContext) {
    let table =
        fs_err::read_to_string(testkit::checkout().join(context.expand("$E/private/versions.bzl")))
            .unwrap();
    let versions = table
        .lines()
        .filter(|line| line.ends_with("\": {"))
        .map(|line| line.split('"').nth(1).unwrap());
    let newest = versions
        .max_by_key(|version| {
            version.split('.').map(|part| part.parse::<u32>().unwrap()).collect::<Vec<_>>()
        })
        .unwrap();

    context.write("MODULE.bazel", "bazel_dep(name = 'rules_terraform')\n");
    context.root("app", "", "");
    context.remote.intercept(|_| Some(Response::bytes("not the release")));
    let outcome = context.bazel("build //app:run");
    outcome.fails().says(
        &context.expand(&format!("error: cannot download $E {newest} for {}", host_platform())),
    );
    assert!(table.contains(&outcome.after("but wanted ")[..64]));
    assert!(
        context
            .remote
            .take_requests()
            .iter()
            // After a failure, the rules look at the host's certificate.
            .filter(|request| request.method != "CONNECT")
            .all(|request| request.path.ends_with(&format!("_{newest}_{}.zip", host_platform())))
    );
}

#[test]
fn bad_tags_say_what_to_change() {
    let context = BazelContext::new("terraform");
    context.root("app", "", "");
    for (tags, message) in [
        ("$E.toolchain(version = '1.9.8')", "terraform.toolchain is given more than one version"),
        ("$E.deps(name = '$E_toolchains', root = '//app:main.tf')", "takes a reserved name"),
        (
            "$E.deps(name = 'a', root = '//app:main.tf')\n$E.deps(name = 'a', root = '//app:main.tf')",
            "takes a name that the root module already uses",
        ),
        ("$E.deps(name = 'a')", "has nothing to fetch fix: give it a lock, roots or both"),
        (
            "$E.deps(name = 'a', root = '//app:main.tf', registry = 'https://h.test/')",
            "is not a host name fix: give a bare host",
        ),
    ] {
        context.tags(tags);
        context.bazel("build //app:run").fails().says(message);
    }
    for (version, message) in [
        ("latest", "\"latest\" is not a version of terraform"),
        ("0.0.99", "cannot get the checksums of terraform 0.0.99"),
    ] {
        context.tags("");
        context.edit("MODULE.bazel", &context.releases().next().unwrap().version, version);
        context.bazel("build //app:run").fails().says(message);
    }
}

#[test]
fn a_dependency_brings_its_own_hub_but_not_its_toolchain() {
    let context = BazelContext::new("terraform");
    context.tags("bazel_dep(name = 'library')\nlocal_path_override(module_name = 'library', path = 'third_party')");
    context.write(".bazelignore", "third_party\n");
    context.write(
        "third_party/MODULE.bazel",
        "module(name = 'library')\nbazel_dep(name = 'rules_terraform')\n\
         tf = use_extension('@rules_terraform//terraform:extensions.bzl', 'terraform')\ntf.toolchain(version = '0.0.1')\n\
         tf.deps(name = 'theirs', lock = '//pet:.terraform.lock.hcl', root = '//pet:main.tf')\nuse_repo(tf, 'theirs')\n",
    );
    context.root("third_party/pet", "resource \"random_pet\" \"a\" {}\n", "deps = ['@theirs']");
    context.lock("third_party/pet", [provider("random")]);
    context.bazel("run @library//pet:run -- plan").passes().says("1 to add");

    context.hub("ours", "lock = '//app:.terraform.lock.hcl'");
    context.root(
        "app",
        "module \"pet\" {\n  source = \"./pet\"\n}\n",
        "deps = ['@ours', '@library//pet:module']",
    );
    context.lock("app", [provider("random")]);
    context.bazel("run //app:run -- plan").passes().says("module.pet.random_pet.a");
    context.bazel("run //app:run -- init").passes();
    context.native("app", "plan").passes().says("module.pet.random_pet.a");

    context.hub("theirs", "lock = '//app:.terraform.lock.hcl'");
    context
        .bazel("build //app:run")
        .fails()
        .says("in the module library takes a name that the root module already uses");
}

#[test]
fn a_build_that_uses_no_rule_evaluates_no_extension() {
    let context = BazelContext::new("terraform");
    context.tags("$E.deps(name = 'would_fail')");
    context.write("plain.bzl", "plain = rule(lambda ctx: [], toolchains = [config_common.toolchain_type('//:type', mandatory = False)])\n");
    context.write(
        "BUILD.bazel",
        "load(':plain.bzl', 'plain')\ntoolchain_type(name = 'type')\nplain(name = 'plain')\n",
    );
    context.bazel("RULES_TERRAFORM_TOOLS=/nowhere build //:plain").passes();
}

#[test]
fn a_changed_helper_takes_effect_on_the_next_command() {
    let context = BazelContext::new("terraform");
    context.root("app", "", "");
    let build = || context.bazel("RULES_TERRAFORM_TOOLS=tools build //app:run");
    build().fails().says("which has no tf-assemble fix: run `cargo build --release --locked`");
    fs_err::create_dir(context.path("tools")).unwrap();
    for name in testkit::helper_names().unwrap() {
        fs_err::copy(HELPERS.join(&name), context.path("tools").join(name)).unwrap();
    }
    build().passes();
    for helper in ["assemble", "fetch"] {
        context.write_script(
            &format!("tools/tf-{helper}"),
            &format!("echo changed {helper} >&2; exit 1"),
        );
        build().fails().says(&format!("changed {helper}"));
    }
}

#[test]
fn the_current_toolchain_and_the_toolchains_hub_are_usable() {
    let context = BazelContext::new("tofu");
    context.tags("use_repo($E, '$E_toolchains')\nregister_toolchains('@$E_toolchains//:all')");
    context.write(
        "show.bzl",
        "def _impl(ctx):\n    arguments = ['-c', ctx.expand_make_variables('', '$(TERRAFORM) version > $$0; echo $(TERRAFORM_RLOCATIONPATH) >> $$0', {}), ctx.outputs.out.path]\n    \
         ctx.actions.run(executable = '/bin/sh', arguments = arguments, inputs = ctx.files.tool, outputs = [ctx.outputs.out], env = {'CHECKPOINT_DISABLE': '1'})\n\
         show = rule(_impl, attrs = {'out': attr.output(), 'tool': attr.label()})\n",
    );
    context.write("BUILD.bazel", "load(':show.bzl', 'show')\nTOOL = '@rules_terraform//$E:current_$E_toolchain'\nshow(name = 'show', out = 'out', tool = TOOL, toolchains = [TOOL])\n");
    context.build("//:show");
    let shown = context.read("bazel-bin/out");
    assert!(
        shown.starts_with("OpenTofu v")
            && shown.ends_with(&format!("+tofu.{}/files/tofu\n", host_platform())),
        "{shown}"
    );
}
