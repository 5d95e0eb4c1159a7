//! A real Gazelle, built from its Go module with our language.

use super::{BACKEND, DISCOVER, assert_buildifier_is_content, call, lock};
use crate::bed::{Bed, Outcome, POOL, provider};
use std::{path::PathBuf, sync::LazyLock};

static GAZELLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = POOL.helpers.join("gazelle");
    Outcome::of(
        POOL.toolbox
            .go("go")
            .unwrap()
            .args(["build", "-buildvcs=false", "-o"])
            .arg(&program)
            .arg("./tests/gazelle"),
    )
    .passes();
    program
});

fn gazelle(bed: &Bed) -> Outcome {
    Outcome::of(&mut bed.command(&*GAZELLE, ""))
}

/// The rules of a package as `kind:name`.
fn rules(bed: &Bed, dir: &str) -> String {
    let text = bed.read(&format!("{dir}/BUILD.bazel"));
    let starts = text.lines().zip(text.lines().skip(1)).filter_map(|(first, second)| {
        Some((first.strip_suffix('(')?, second.strip_prefix("    name = \"")?))
    });
    starts
        .map(|(kind, name)| format!("{kind}:{}", name.trim_end_matches("\",")))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn it_writes_the_usual_targets_and_keeps_them_current() {
    let bed = Bed::new("terraform");
    bed.hub("tf_envs_my_app_v1", "lock = '//envs/my-app.v1:.terraform.lock.hcl'");
    let (app, main) =
        ("envs/my-app.v1", format!("{BACKEND}resource \"null_resource\" \"a\" {{}}\n"));
    bed.write(
        &format!("{app}/main.tf"),
        &format!("{main}{}{}", call("a", "../../modules/a"), call("gone", "./gone")),
    );
    for file in
        ["templates/a.tpl", "prod.tfvars", ".hidden", "terraform.tfstate", ".terraform/m/main.tf"]
    {
        bed.write(&format!("{app}/{file}"), "");
    }
    bed.write("modules/BUILD.bazel", "# gazelle:tf_default_visibility //envs:__subpackages__\n");
    ["a", "b"].iter().for_each(|name| bed.write(&format!("modules/{name}/main.tf"), ""));
    gazelle(&bed).passes().says("there is no module at \"./gone\"");
    assert_eq!(
        rules(&bed, app),
        "terraform_module:my-app.v1 terraform_binary:terraform terraform_providers_lock:providers_lock.update"
    );
    assert!(
        bed.read("modules/a/BUILD.bazel").contains("visibility = [\"//envs:__subpackages__\"]")
    );

    let build = format!("{app}/BUILD.bazel");
    bed.edit(&build, "srcs = [\"main.tf\"],", "srcs = glob([\"*.tf\"]),\n    tags = [\"mine\"],");
    bed.edit(&build, "\"prod.tfvars\",", "\".hidden\",  # keep\n        \"prod.tfvars\",");
    bed.write(&format!("{app}/main.tf"), &format!("{main}{}", call("b", "../../modules/b")));
    bed.lock(app, [provider("null")]);
    bed.remove("modules/a/main.tf");
    gazelle(&bed).passes().never_says("could not merge");
    let module = "srcs = glob([\"*.tf\"]),\n    data = [\n        \".hidden\",  # keep\n        \"prod.tfvars\",\n        \"templates/a.tpl\",\n    ],\n    \
                  tags = [\"mine\"],\n    deps = [\n        \"//modules/b\",\n        \"@tf_envs_my_app_v1\",\n    ],\n";
    assert!(bed.read(&build).contains(module), "{}", bed.read(&build));
    assert_eq!(rules(&bed, "modules/a"), "");
    bed.test("//...").passes().says("1 test passes");
    bed.bazel("run //envs/my-app.v1:terraform -- plan").passes().says("1 to add");

    let before = bed.read(&build);
    gazelle(&bed).passes();
    assert_eq!(bed.read(&build), before);
}

#[test]
fn directives_are_inherited_and_bad_values_are_errors() {
    let bed = Bed::new("terraform");
    bed.write("envs/app/main.tf", "");
    bed.write("envs/plain/main.tf", BACKEND);
    bed.write("envs/BUILD.bazel", "# gazelle:tf_kind root\n# gazelle:tf_deps_hub one two\n");
    bed.write("envs/plain/BUILD.bazel", "# gazelle:tf_kind module\n# gazelle:tf_deps_hub\n");
    gazelle(&bed).passes();
    assert!(
        bed.read("envs/app/BUILD.bazel").contains("\"@one\",\n        \"@two\",")
            && !bed.read("envs/plain/BUILD.bazel").contains("deps =")
    );
    assert_eq!(rules(&bed, "envs/plain"), "terraform_module:plain");

    bed.write("BUILD.bazel", "# gazelle:tf_engine tofu\n");
    gazelle(&bed).passes();
    assert_eq!(
        rules(&bed, "envs/app"),
        "tofu_module:app tofu_providers_lock:providers_lock.update tofu_binary:tofu"
    );
    assert!(!bed.read("envs/app/BUILD.bazel").contains("//terraform:"));
    for directive in
        ["tf_engine pulumi", "tf_kind", "tf_deps_hub a/b", "tf_default_visibility public"]
    {
        bed.write("BUILD.bazel", &format!("# gazelle:{directive}\n"));
        gazelle(&bed).fails().says("BUILD.bazel:1: gazelle:tf_").says("fix: write");
    }
}

#[test]
fn under_discover_it_needs_no_hand_edit() {
    let bed = Bed::new("tofu");
    bed.tags(DISCOVER);
    bed.write("app/main.tf", &format!("{BACKEND}resource \"null_resource\" \"a\" {{\n  triggers = {{ a = file(\"../common/a.txt\") }}\n}}\n"));
    bed.write("common/a.txt", "from another package");
    bed.write("texts/b.txt", "through a link");
    bed.write("app/linked.tf", "output \"o\" {\n  value = file(\"link/b.txt\")\n}\n");
    std::os::unix::fs::symlink("../texts", bed.path("app/link")).unwrap();
    gazelle(&bed).passes();
    assert_buildifier_is_content(&bed);
    lock(&bed, "").passes();
    bed.test("//...").passes();
    bed.bazel("run //app:tofu -- plan")
        .passes()
        .says("from another package")
        .says("through a link");
}
