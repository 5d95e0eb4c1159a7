//! What `archive_file` packs and writes in a stage.

use super::{APP, BACKEND, provisioner};
use support::fixture::*;

with_both_engines!(
    an_archive_that_leaves_out_linked_directories_is_the_native_one,
    the_targets_variables_are_no_files_of_the_module,
    every_command_works_when_the_module_lists_its_own_directory,
);

fn an_archive_that_leaves_out_linked_directories_is_the_native_one(context: &CliContext) {
    let main = "data \"archive_file\" \"a\" {\ntype = \"zip\"\nsource_dir = \"${path.module}/../services/api\"\n\
                output_path = \"${path.module}/../dist/api.zip\"\nexclude_symlink_directories = true\n}\n\
                output \"o\" { value = data.archive_file.a.output_sha }\n";
    context.app(main, &["archive"], Module::new());
    for file in ["services/api/.npmrc", "services/api/lib/a.js", "vendor/b.js", "dist/old.zip"] {
        context.write(file, file);
    }
    context.link("services/api/vendor", "../../vendor");
    let ours = context.build_and_run(APP, "plan").passes().after("+ o = ");
    assert!(!context.path("dist/api.zip").exists());
    context.native("app", "init").passes();
    assert_eq!(ours, context.native("app", "plan").passes().after("+ o = "));
}

#[test]
fn an_archive_whose_directory_is_not_known_beforehand_is_the_native_one() {
    for source_dir in ["\"${path.module}/../fn/${each.key}\"", "each.value"] {
        let context = CliContext::new("terraform");
        let main = format!(
            "data \"archive_file\" \"a\" {{\nfor_each = {{ a = join(\"/\", [\"..\", \"fn\", \"a\"]) }}\ntype = \"zip\"\n\
             source_dir = {source_dir}\noutput_path = \"a.zip\"\nexclude_symlink_directories = true\n}}\n\
             output \"o\" {{ value = data.archive_file.a[\"a\"].output_sha }}\n"
        );
        context.app(&main, &["archive"], Module::new());
        context.write("fn/a/index.js", "a");
        context.write("fn/a/lib/b.js", "b");
        // This alone would make `fn/a` a real directory of links.
        context.declare(APP, Binary::new(":module").writes("../fn/a/config.json"));
        let ours = context.build_and_run(APP, "plan").passes().after("+ o = ");
        context.native("app", "init").passes();
        assert_eq!(ours, context.native("app", "plan").passes().after("+ o = "), "{source_dir}");
    }
}

#[test]
fn a_saved_plan_carries_an_archive_whose_name_is_not_known_beforehand() {
    let context = CliContext::new("terraform");
    let archive = "data \"archive_file\" \"a\" {\nfor_each = toset([\"a\"])\ntype = \"zip\"\nsource_content = \"x\"\n\
                   source_content_filename = \"packed-name\"\noutput_path = \"../dist/${each.key}.zip\"\n}\n";
    let main = format!("{BACKEND}{archive}{}", provisioner("grep -q packed-name ../dist/a.zip"));
    context.app(&main, &["archive"], Module::new());
    context.edit("app/main.tf", "../dist/a.zip", "$(dirname $PWD)/dist/a.zip");
    context.write("dist/a.zip", "stale");
    context.build_and_run(APP, "plan -out=saved").passes();
    assert_eq!(context.read("dist/a.zip"), "stale");
    context.run(APP, "apply saved").passes();
}

fn the_targets_variables_are_no_files_of_the_module(context: &CliContext) {
    let archive = "data \"archive_file\" \"a\" {\ntype = \"zip\"\nsource_dir = path.module\n\
                   output_path = pathexpand(\"~/a.zip\")\nexcludes = [\"*tfstate*\", \".terraform/**\", \".terraform.lock.hcl\"]\n}\n\
                   locals { seen = data.archive_file.a.output_sha }\n";
    let fileset = "locals { seen = join(\",\", fileset(path.module, \"*.json\")) }\n";
    for collector in [archive, fileset] {
        let main = format!(
            "{collector}variable \"x\" {{}}\nvariable \"y\" {{}}\nvariable \"z\" {{}}\n\
             output \"o\" {{ value = \"${{local.seen}} ${{var.x}} ${{var.y}} ${{var.z}}\" }}\n"
        );
        context.app(&main, &["archive"], Module::new().disposable_state().data("policy.json"));
        context.write("app/policy.json", "{}");
        context.write("vars/prod.tfvars", "y = \"file\"\nz = \"file\"\n");
        context.declare(
            APP,
            Binary::new(":module").input("x", "input").var_file("//vars:prod.tfvars"),
        );
        context.declare("//:all", Stack::new([APP]));

        context.native("app", "init").passes();
        let native =
            context.native("app", "plan -var x=input -var-file=../vars/prod.tfvars -var z=flag");
        let expected = native.passes().after("+ o = ");
        let planned = context.build_and_run(APP, "TF_CLI_ARGS_plan=-var=z=flag plan -out=saved");
        assert_eq!(planned.passes().after("+ o = "), expected);
        context.run(APP, "apply saved").passes().says(&expected);
        context
            .build_and_run("//:all", "TF_CLI_ARGS_apply=-var=z=flag apply -auto-approve")
            .passes()
            .says(&expected);
    }
}

#[test]
fn variables_of_the_backend_are_no_files_of_the_module_either() {
    let context = CliContext::new("tofu");
    let main = "variable \"env\" {}\nterraform {\nbackend \"http\" { address = \"$URL/state/${var.env}\" }\n}\n\
                resource \"terraform_data\" \"a\" { input = join(\",\", fileset(path.module, \"*.json\")) }\n\
                output \"o\" { value = terraform_data.a.input }\n";
    context.root("app", main, Module::new().data("policy.json"));
    context.write("app/policy.json", "{}");
    context.declare(APP, Binary::new(":module").input("env", "prod"));
    context.declare("//:all", Stack::new([APP]));
    [APP, "//:all"].iter().for_each(|label| context.build(label));
    for (target, line) in [
        (APP, "plan -out=saved"),
        (APP, "apply saved"),
        (APP, "state list"),
        (APP, "destroy -auto-approve"),
        ("//:all", "plan -out=review"),
        ("//:all", "apply review"),
        ("//:all", "apply -auto-approve"),
    ] {
        context.run(target, line).passes().never_says("inputs.auto");
    }
    let ours = context.run(APP, "output -raw o");
    context.native("app", "init -var env=prod").passes();
    context.native("app", "plan -detailed-exitcode -var env=prod").passes();
    assert_eq!(ours.passes().stdout, "policy.json");
}

fn every_command_works_when_the_module_lists_its_own_directory(context: &CliContext) {
    let main = "terraform {\nbackend \"local\" {}\n}\nvariable \"x\" {}\nvariable \"pattern\" { default = \"*\" }\n\
                variable \"token\" {\nephemeral = true\ndefault = \"\"\n}\n\
                resource \"terraform_data\" \"a\" { input = [var.x, fileset(path.module, var.pattern)] }\n\
                resource \"terraform_data\" \"b\" {}\n";
    context.root("app", main, Module::new());
    context.declare(APP, Binary::new(":module").input("x", "input"));
    context.build(APP);
    for line in [
        "import -lock=false terraform_data.b id",
        "apply -auto-approve",
        "plan -lock=false",
        "refresh",
        "plan -var pattern=*.json -out=saved",
        "RULES_TERRAFORM_EVIDENCE=evidence apply saved",
        "destroy -auto-approve",
    ] {
        context.run(APP, line).passes().never_says("inputs.auto").never_says("not kept");
    }
    assert!(context.read("app/terraform.tfstate.backup").contains("terraform_data"));
}
