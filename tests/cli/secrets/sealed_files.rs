//! The files that an encrypted plan has written are sealed in its side file.

use super::*;
use std::io::{Cursor, Read};

const PASSPHRASE: &str = "a passphrase for the test";
const SIDE_FILE: &str = "p.rules_terraform";

/// Its apply copies the archive to `applied.zip`.
fn archiving(context: &CliContext) -> String {
    format!(
        r#"
        variable "key" {{ sensitive = true }}
        data "archive_file" "a" {{
          type                    = "zip"
          source_content          = var.key
          source_content_filename = "key.txt"
          output_path             = "${{path.module}}/out/a.zip"
        }}
        resource "terraform_data" "a" {{
          provisioner "local-exec" {{ command = "cp ${{data.archive_file.a.output_path}} {}" }}
        }}
        "#,
        context.path("applied.zip").display()
    )
}

fn in_configuration() -> String {
    encryption("plan", &format!("{PASSPHRASE:?}"), "")
}

/// Whether the secret is in the bytes, or in any zip that they are or hold.
fn holds_secret(bytes: &[u8]) -> bool {
    let Ok(mut zip) = zip::ZipArchive::new(Cursor::new(bytes)) else {
        return String::from_utf8_lossy(bytes).contains(SECRET);
    };
    (0..zip.len()).any(|index| {
        let mut content = Vec::new();
        zip.by_index(index).unwrap().read_to_end(&mut content).unwrap();
        holds_secret(&content)
    })
}

pub fn file_holds_secret(context: &CliContext, name: &str) -> bool {
    holds_secret(&fs_err::read(context.path(name)).unwrap())
}

/// Both commands get the variables `env`.
#[track_caller]
fn plan_and_apply(context: &CliContext, target: &str, env: &str) {
    context.build_and_run(target, &format!("{env} plan -out=p -var key=Hunter-22")).passes();
    assert!(!file_holds_secret(context, "p") && !file_holds_secret(context, SIDE_FILE));
    context.run(target, &format!("{env} apply p")).passes();
    assert!(file_holds_secret(context, "applied.zip"));
}

#[test]
#[ignore = "slow"]
fn files_are_sealed_wherever_the_passphrase_comes_from() {
    for release in CliContext::new("tofu").releases() {
        let in_variable = "variable \"phrase\" { sensitive = true }\n".to_owned()
            + &encryption("plan", "var.phrase", "");
        for (main, env) in [
            (in_configuration(), String::new()),
            (in_variable, format!("TF_VAR_phrase='{PASSPHRASE}'")),
            (
                String::new(),
                format!("TF_ENCRYPTION='{}'", encrypting("plan", &format!("{PASSPHRASE:?}"))),
            ),
        ] {
            let context = &CliContext::new("tofu");
            context.use_engine(&release.program, &release.version);
            context.app(
                &(backend("app") + &main + &archiving(context)),
                &["archive"],
                Module::new(),
            );
            plan_and_apply(context, APP, &env);
        }
    }
}

#[test]
fn files_are_sealed_for_a_child_module_in_a_workspace_at_the_top() {
    let context = &CliContext::new("tofu");
    context.hub("deps", Hub::new().lock("//:.terraform.lock.hcl"));
    context.lock(".", [support::provider("archive")]);
    let main = r#"
        terraform {
          backend "local" {}
        }
        variable "key" { sensitive = true }
        module "child" {
          source = "./child"
          key    = var.key
        }
        import {
          to = terraform_data.found
          id = "found"
        }
        resource "terraform_data" "found" {}
        moved {
          from = terraform_data.old
          to   = terraform_data.new
        }
        resource "terraform_data" "new" {}
    "#;
    context.root("child", &archiving(context), Module::new());
    context.root(
        "",
        &(in_configuration() + main),
        Module::new().dep("@deps").dep("//child:module"),
    );
    plan_and_apply(context, "//:run", "TF_WORKSPACE=prod");
    assert!(context.read("terraform.tfstate.d/prod/terraform.tfstate").contains("module.child"));
}

#[test]
fn files_are_sealed_in_a_review() {
    let context = &CliContext::new("tofu");
    let main = backend("app") + &in_configuration() + &archiving(context);
    context.app(&main, &["archive"], Module::new());
    build_stack(context, &["app"]);
    context.run(STACK, "TF_VAR_key=Hunter-22 plan -out=review").passes();
    let files = files_below(&context.path("review"));
    assert!(files.iter().any(|file| file.ends_with(".rules_terraform")), "{files:?}");
    for file in files {
        assert!(!file_holds_secret(context, &format!("review/{file}")), "{file}");
    }
    context.run(STACK, "TF_VAR_key=Hunter-22 apply review -auto-approve").passes();
    assert!(file_holds_secret(context, "applied.zip"));
}

#[test]
fn a_wrong_key_or_a_damaged_side_file_is_refused() {
    let context = &CliContext::new("tofu");
    context.app(&(backend("app") + &archiving(context)), &["archive"], Module::new());
    let with_key = |passphrase: &str, line: &str| {
        let settings = encrypting("plan", &format!("{passphrase:?}"));
        context.build_and_run(APP, &format!("TF_ENCRYPTION='{settings}' {line}"))
    };
    with_key(PASSPHRASE, "plan -out=p -var key=Hunter-22").passes();
    with_key("some other passphrase", "apply p")
        .exits(1)
        .says("the plan cannot be decrypted")
        .says("give the key");
    context.run(APP, "apply p").exits(1).says("the plan cannot be decrypted");

    let whole = fs_err::read(context.path(SIDE_FILE)).unwrap();
    let mut zip = zip::ZipArchive::new(Cursor::new(&whole)).unwrap();
    for index in 0..zip.len() {
        let entry = zip.by_index(index).unwrap();
        let mut damaged = whole.clone();
        damaged[(entry.data_start().unwrap() + entry.compressed_size() / 2) as usize] ^= 1;
        fs_err::write(context.path(SIDE_FILE), damaged).unwrap();
        with_key(PASSPHRASE, "apply p").exits(1).says("is damaged").says("make it again");
    }
    assert_eq!(context.remote.state("app"), None);
}
