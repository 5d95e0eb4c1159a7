//! The `tf_binary` directives, and the hint that leads to them.

use super::{generate, write_discover_tag};
use support::{
    adoption::{BACKEND, assert_buildifier_is_content, write_account},
    fixture::CliContext,
};

with_both_engines!(settings_add_up_on_the_way_down_and_go_with_their_directive);

const POLICY: &str = "# gazelle:tf_binary plan_check=//policy wave=1\n";

/// A workspace with the root `app`, and a package `policy`.
fn workspace(directives: &str) -> CliContext {
    let context = CliContext::new("terraform");
    write_discover_tag(&context);
    context.write("BUILD.bazel", directives);
    context.write("policy/BUILD.bazel", "terraform_policy(name = \"policy\")\n");
    context.write("app/main.tf", BACKEND);
    context
}

/// The binaries of a package, each on one line and without its visibility.
fn binaries(context: &CliContext, dir: &str) -> String {
    let public = "    visibility = [\"//visibility:public\"],\n";
    let build = context.read(&format!("{dir}/BUILD.bazel")).replace(public, "");
    let calls = build.split("\n\n").filter_map(|call| Some(call.split_once("_binary(")?.1));
    let in_one_line = |call: &str| Vec::from_iter(call.split_whitespace()).join(" ");
    Vec::from_iter(calls.map(in_one_line)).join("\n").replace(" # tf_binary", "*").replace('"', "'")
}

fn settings_add_up_on_the_way_down_and_go_with_their_directive(context: &CliContext) {
    write_discover_tag(context);
    context.write("BUILD.bazel", "\u{feff}# gazelle:tf_binary var_file=//z.tfvars wave=1 tag=z\r\n# gazelle:tf_binary env_from=@tools//:login local_var_file=config/common.tfvars\r\n");
    context.write("prod/BUILD.bazel", "# gazelle:tf_binary var_file=\"prod/a #1's.tfvars\" wave=2 tag=a\n# gazelle:tf_environments eu\n# gazelle:tf_environment var_file={env}.tfvars\n");
    for file in ["z.tfvars", "prod/a #1's.tfvars", "prod/app/eu.tfvars"] {
        context.write(file, "");
    }
    context.write("prod/app/main.tf", BACKEND);
    generate(context, "").passes();
    assert_eq!(
        binaries(context, "prod/app"),
        "name = 'eu', env_from = '@tools//:login',* local_var_files = [ 'config/common.tfvars',* ], root = ':app', \
         tags = [ 'a',* 'tf_environment', 'z',* ], \
         var_files = [ '//:tf_files.z.tfvars',* '//prod:tf_files.a #1's.tfvars',* 'eu.tfvars', ], wave = 2,* )"
    );
    context.write("BUILD.bazel", &context.read("BUILD.bazel").replace('\r', ""));
    assert_buildifier_is_content(context);
    generate(context, "-check").passes().never_says("loses");

    context.edit(
        "prod/app/BUILD.bazel",
        "\n        \"config/common.tfvars\",  # tf_binary\n    ",
        "\"mine\"",
    );
    generate(context, "-check").fails().says("out of date: prod/app/BUILD.bazel");
    context.write("BUILD.bazel", "");
    context.edit("prod/BUILD.bazel", "wave=2 tag=a", "wave=-3");
    context.edit("prod/BUILD.bazel", "var_file=\"prod/a #1's.tfvars\" ", "");
    generate(context, "").passes();
    assert_eq!(
        binaries(context, "prod/app"),
        "name = 'eu', local_var_files = ['mine'], root = ':app', tags = ['tf_environment'], var_files = ['eu.tfvars'], wave = -3,* )"
    );
    assert!(!context.read("prod/BUILD.bazel").contains("filegroup"));
    generate(context, "-check").passes();
}

#[test]
fn a_files_label_follows_the_package_that_holds_it() {
    let context = &workspace("# gazelle:tf_binary var_file=//vars/all.tfvars\n");
    context.write("vars/all.tfvars", "");
    generate(context, "").passes();
    assert!(binaries(context, "app").contains("[ '//:tf_files.vars+all.tfvars',* ]"));

    context.write("vars/main.tf", BACKEND);
    generate(context, "").passes();
    assert!(binaries(context, "app").contains("[ '//vars:tf_files.all.tfvars',* ]"));
    assert!(binaries(context, "vars").contains("[ 'all.tfvars',* ]"));
    assert!(!context.read("BUILD.bazel").contains("filegroup"));

    // A package of the user's is not asked to export it, and the last binary takes nothing with it.
    context.remove("vars/main.tf");
    context.remove("vars/BUILD.bazel");
    context.write(
        "BUILD.bazel",
        "# gazelle:tf_binary var_file=//vars/all.tfvars\nalias(name = 'a')\n",
    );
    generate(context, "").passes();
    assert!(context.read("vars/BUILD.bazel").contains("tf_files.all.tfvars"));
    context.remove("app/main.tf");
    generate(context, "").passes();
    generate(context, "-check").passes();
}

#[test]
fn binaries_written_by_hand_get_the_settings_and_keep_their_own() {
    let context = &workspace(POLICY);
    let own = "load(\"@rules_terraform//terraform:defs.bzl\", deploy = \"terraform_binary\")\n\n\
               terraform_module(name = 'app')  # Mine.\n\n\
               deploy(\n    name = \"a\",\n    plan_checks = [\":own\"] + MORE,\n    root = \":app\",\n)\n\n\
               terraform_binary(name = 'b', plan_checks = ['//policy:policy'], wave = 1)\n";
    context.write("app/BUILD.bazel", own);
    generate(context, "-check").fails().says("out of date: app/BUILD.bazel");
    generate(context, "").passes();
    let added = "[\n        \"//policy\",  # tf_binary\n        \":own\",\n    ] + MORE,\n    root = \":app\",\n    wave = 1,  # tf_binary";
    let expected = own.replace("[\":own\"] + MORE,\n    root = \":app\",", added);
    assert_eq!(context.read("app/BUILD.bazel"), expected);
    generate(context, "-check").passes();

    context.write("BUILD.bazel", "");
    generate(context, "").passes();
    assert_eq!(context.read("app/BUILD.bazel"), own);
}

#[test]
fn no_binary_escapes_unless_a_directive_says_so() {
    let context = &workspace(POLICY);
    context.write("tools/inner.bzl", "load('@rules_terraform//tofu:defs.bzl', 'tofu_binary')\ndef inner(name):\n    a = 1\n\n    tofu_binary(name = name)\n");
    context.write("tools/outer.bzl", "load(':inner.bzl', 'inner')\ndef outer(name):\n    inner(name)\ndef harmless(name):\n    pass\n");
    let with =
        |attribute: &str| format!("terraform_binary(\n    name = \"a\",\n    {attribute}\n)\n");
    let cases = [
        (format!("# keep\n{}", with("")), "it has a `# keep` comment"),
        (with("plan_checks = [],  # keep"), "plan_checks has a `# keep` comment"),
        (with("plan_checks = CHECKS,"), "plan_checks does not start with a plain list"),
        (with("plan_checks = select({':a': ['//policy']}),"), "plan_checks does not start"),
        (with("plan_checks = ['//policy'] + A if B else [],"), "plan_checks does not start"),
        (with("plan_checks = ['//policy' for _ in []],"), "plan_checks does not start"),
        (with("wave = 0,"), "it has its own wave"),
        (with("**SHARED"), "the call has **"),
        (format!("# gazelle:ignore\n{}", with("")), "gazelle:ignore covers this file"),
        (format!("# gazelle:exclude .\n{}", with("")), "gazelle:exclude covers this file"),
        ("[terraform_binary(name = n) for n in NAMES]\n".to_owned(), "it is no plain call"),
        ("declare = terraform_binary\n".to_owned(), "it is no plain call"),
        (
            "load('//tools:outer.bzl', 'outer')\nouter(name = 'a')\n".to_owned(),
            "outer may be a macro that calls tofu_binary",
        ),
    ];
    for (number, (text, _)) in cases.iter().enumerate() {
        context.write(&format!("own/{number}/BUILD.bazel"), text);
    }
    context.write(
        "fine/BUILD.bazel",
        &format!(
            "load('//tools:outer.bzl', 'harmless')\nharmless(name = 'b')\n# keep\n{}",
            with("plan_checks = ['//policy'], wave = 1")
        ),
    );
    generate(context, "").fails();
    let outcome = generate(context, "-check");
    outcome.fails().never_says("fine/").never_says("out of date");
    for (number, (_, cause)) in cases.iter().enumerate() {
        let is_about = |line: &str| line.contains(&format!("own/{number}/BUILD.bazel:"));
        let is_told = outcome.stderr.lines().any(|line| is_about(line) && line.contains(cause));
        assert!(is_told, "{number}: {}", outcome.stderr);
    }
    outcome.says("own/0/BUILD.bazel:2: :a lacks plan_check=//policy of BUILD.bazel:");

    context
        .write("own/BUILD.bazel", "# gazelle:tf_binary_without plan_check=//policy:policy wave\n");
    generate(context, "").passes();
    generate(context, "-check")
        .passes()
        .says("own/BUILD.bazel:1: the binaries here and below go without the plan check //policy");
    assert!(binaries(context, "app").contains("'//policy',*"));
}

#[test]
fn a_bad_directive_is_an_error_and_no_binary_is_written_without_it() {
    let context = &workspace("");
    context.write(".gitignore", "secret.tfvars\n");
    for file in ["secret.tfvars", "check.sh", "envs/a.tfvars"] {
        context.write(file, "");
    }
    context.write("envs/new/main.tf", BACKEND);
    for (directive, error, remedy) in [
        ("", "names no setting", "add one"),
        (" var_files=a", "no setting \"var_files\"", "write one of var_file, "),
        (" wave=first", "wave cannot be \"first\"", "write wave=<a whole number>"),
        (" tag=", "tag cannot be \"\"", "write tag=<a tag>"),
        (" plan_check", "plan_check cannot be \"\"", "write plan_check=<a label, or"),
        (" local_var_file=../a", "cannot be \"../a\"", "<a path from the top>"),
        (" var_file=\"a b", "quote is not closed", "close it"),
        (" var_file=//none.tfvars", "neither a file nor a package", "create the file"),
        (" var_file=a.tfvars", "neither a file nor a package", "write var_file=//envs/a.tfvars"),
        (" var_file=//secret.tfvars", "git ignores", "write local_var_file=secret.tfvars"),
        (" env_from=//tools:login", "//tools has no BUILD file", "declare that target"),
        (" plan_check=//check.sh", "is not executable", "chmod +x check.sh"),
        ("_without wave", "no gazelle:tf_binary above this line sets wave", "remove it"),
    ] {
        context.write("envs/BUILD.bazel", &format!("\n# gazelle:tf_binary{directive}\n"));
        generate(context, "").fails().says("envs/BUILD.bazel:2: ").says(error).says(remedy);
        assert!(!context.path("envs/new/BUILD.bazel").exists(), "{directive}");
    }
}

#[test]
fn a_label_is_never_repeated_where_the_macro_cannot_drop_it() {
    let context = &workspace(POLICY);
    context.write("tools/c.bzl", "LOADED = select({':x': ['//policy:policy']})\n");
    let build = |checks: &str| {
        format!(
            "load('//tools:c.bzl', 'LOADED')\nCHECKS = ['//policy']\nOTHER = select({{':x': [':own']}})\n\
             terraform_binary(name = 'a', plan_checks = {checks}, wave = 1)\n"
        )
    };
    for checks in [
        "[] + select({':x': ['//policy']})",
        "['//policy'] + select({':x': CHECKS})",
        "[] + CHECKS + OTHER",
        "[CHECKS[0]] + OTHER",
        "[] + LOADED",
    ] {
        context.write("own/BUILD.bazel", &build(checks));
        generate(context, "")
            .fails()
            .says("own/BUILD.bazel:4: :a would have plan_check=//policy of BUILD.bazel:")
            .says("take \"//policy\" out of the select");
        assert_eq!(context.read("own/BUILD.bazel"), build(checks));
    }
    for checks in ["[] + CHECKS", "[] + OTHER"] {
        context.write("own/BUILD.bazel", &build(checks));
        generate(context, "").passes();
        assert!(binaries(context, "own").contains("[ '//policy',* ] + "));
        generate(context, "-check").passes();
    }
}

#[test]
fn a_macro_is_found_however_it_is_defined_or_loaded() {
    let context = &workspace(POLICY);
    let module = context.read("MODULE.bazel");
    context.write("MODULE.bazel", &format!("module(name = 'infra', repo_name = 'own')\n{module}"));
    let plain = "def m(name):\n    terraform_binary(name = name)";
    let cases = [
        ("@infra", plain),
        ("@own", plain),
        ("", "one, m = terraform_binary, terraform_binary"),
        ("", "one = 1; m = terraform_binary"),
        ("", "def m(name):\n    x = 1 + \\\n2\n    terraform_binary(name = name)"),
        ("", "ALL = []\n_ = ALL.append(terraform_binary)\nm = ALL[0]"),
    ];
    let write = |dir: &str, repository: &str, code: &str| {
        let load = "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary')";
        context.write(&format!("{dir}/m.bzl"), &format!("{load}\n{code}\n"));
        let build = format!("load('{repository}//{dir}:m.bzl', 'm')\nm(name = 'a')\n");
        context.write(&format!("{dir}/BUILD.bazel"), &build);
    };
    write("foreign", "@other", plain);
    for (number, (repository, code)) in cases.iter().enumerate() {
        write(&format!("own/{number}"), repository, code);
    }
    let outcome = generate(context, "-check");
    outcome.fails().says("m may be a macro that calls terraform_binary").never_says("foreign/");
    for number in 0..cases.len() {
        outcome.says(&format!("own/{number}/BUILD.bazel:2: :a lacks plan_check=//policy"));
    }
}

#[test]
fn a_misspelt_policy_is_an_error() {
    let context = &workspace("");
    for (start, error) in [
        ("# gazelle:tf_binaries", "is misspelt"),
        ("# gazelle:tf-binary", "is misspelt"),
        ("# gazelle:terraform_binary", "is misspelt"),
        ("## gazelle:tf_binary", "is no directive"),
        ("# Gazelle:tf_binary", "is no directive"),
        ("# gazele:tf_binaries", "is no directive"),
        ("# gazelle tf_binary", "is no directive"),
        ("# tf_binary", "is no directive"),
        ("# Policy\r# gazelle:tf_binary", "carriage return (CR) alone"),
    ] {
        context.write("BUILD.bazel", &format!("{start} plan_check=//policy\n"));
        generate(context, "").fails().says("BUILD.bazel:1: ").says(error);
        assert!(!context.path("app/BUILD.bazel").exists(), "{start}");
    }
    context
        .write("BUILD.bazel", "# gazelle:tf_other a\n## gazelle:prefix a\n# Gazelle runs here.\n");
    generate(context, "").passes().says("gazelle:tf_other is no directive of ours");
}

#[test]
fn a_directive_may_end_in_a_comment() {
    let context = &workspace(
        "# gazelle:tf_binary plan_check=//policy tag=\"a #1\" tag=b#2  # SEC-12, \"wave=1\n# gazelle:tf_engine tofu #why\n",
    );
    generate(context, "").passes();
    assert_eq!(
        binaries(context, "app"),
        "name = 'tofu', plan_checks = [ '//policy',* ], root = ':app', tags = [ 'a #1',* 'b#2',* ], )"
    );
}

#[test]
fn tags_keep_their_order_if_a_comment_asks_for_that() {
    let context = &workspace("# gazelle:tf_binary tag=m\n");
    for tags in [
        "tags = [\"z\", \"a\"],  # do not sort",
        "# Do not sort.\n    tags = [\"z\", \"a\"],",
        "tags = [\n        # do not sort\n        \"z\",\n        \"a\",\n    ],",
    ] {
        context.write(
            "own/BUILD.bazel",
            &format!("terraform_binary(\n    name = \"a\",\n    {tags}\n)\n"),
        );
        generate(context, "").passes();
        assert!(binaries(context, "own").contains("'z', 'a', 'm',* ]"), "{tags}");
        generate(context, "-check").passes();
    }
}

#[test]
fn a_unit_gets_all_but_backend_files() {
    let context = &workspace(&format!("{POLICY}# gazelle:tf_binary backend_config_file=//b.hcl\n"));
    context.write("b.hcl", "");
    context.write("unit/terragrunt.hcl", "");
    context.write("unit/main.tf", "");
    crate::terragrunt::generating::generate(context, "").passes();
    let unit = binaries(context, "unit");
    assert!(
        unit.contains("plan_checks = [ '//policy',* ]") && unit.contains("wave = 1,*"),
        "{unit}"
    );
    assert!(!unit.contains("backend") && binaries(context, "app").contains("backend_config_files"));
    crate::terragrunt::generating::generate(context, "-check").passes();
}

#[test]
fn a_root_depends_on_the_module_that_a_shared_file_chooses() {
    let context = &workspace("# gazelle:tf_binary var_file=//all.tfvars\n");
    context.write("all.tfvars", "size = \"large\"\n");
    context.write("large/main.tf", "");
    context.write(
        "app/m.tf",
        "variable \"size\" {}\nmodule \"m\" {\n  source = \"../${var.size}\"\n}\n",
    );
    generate(context, "").passes();
    assert!(context.read("app/BUILD.bazel").contains("\"//large\""));
}

#[test]
fn files_for_a_whole_tree_are_pointed_out_until_a_directive_names_them() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    write_account(context);
    // These are alternatives, and no root has a use for the last.
    context.write("teams/app/main.tf", &format!("{BACKEND}variable \"size\" {{}}\n"));
    for (name, text) in [("dev", "size = 1"), ("prod", "size = 2"), ("unused", "other = 1")] {
        context.write(&format!("teams/config/{name}.tfvars"), text);
    }
    let top = "# gazelle:tf_binary local_var_file=config/common.tfvars";
    let account = "# gazelle:tf_binary var_file=//prod/config/account.tfvars var_file=//prod/config/backend.tfvars backend_config_file=//prod/config/backend.tfvars";
    let outcome = generate(context, "");
    let lines = outcome.passes().stderr.lines().skip(2).map(str::trim);
    assert_eq!(
        Vec::from_iter(lines.take_while(|line| !line.starts_with("rules_terraform"))),
        ["in BUILD.bazel:", top, "in prod/BUILD.bazel:", account]
    );

    context.write("BUILD.bazel", &format!("{}{top}\n", context.read("BUILD.bazel")));
    context.write("prod/BUILD.bazel", account);
    generate(context, "").passes().never_says("gazelle:tf_binary");
    assert!(binaries(context, "prod/eu/app").contains("'//prod:tf_files.config+account.tfvars',*"));
    generate(context, "-check").passes();
}
