//! Which files a root in `live/app` is taken to read.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

use std::{collections::BTreeMap, path::Path, rc::Rc};
use tf_address::{ModuleSource, path};
use tf_base::Result;
use tf_config::{
    Assignments, DiskTree, Found, Inputs, Loader, ReadSearch, Reference, Resolver, Tests, Walk,
};
use tf_protocol::Engine;
use tf_repo::{FileReads, Reach};

const ROOT: &str = "live/app";
const MAIN: &str = "live/app/main.tf";
const UNIT: &str = "live/app/terragrunt.hcl";

struct Calls(Loader<DiskTree>);

impl Calls {
    fn enter(&self, dir: String) -> Found<String> {
        Found { module: self.0.module(&dir), path: path::relative(ROOT, &dir), dir }
    }
}

impl Resolver for Calls {
    type Dir = String;

    fn resolve(&mut self, caller: &String, call: &Reference) -> Result<Option<Found<String>>> {
        let ModuleSource::Local(written) = &call.parsed else { return Ok(None) };
        Ok(path::join(caller, written).map(|dir| self.enter(dir)))
    }
}

fn search(top: &Path, with_mentions: bool) -> FileReads {
    let mut calls = Calls(Loader::new(Engine::Terraform, DiskTree(top.to_owned())));
    let given = Assignments::load(&BTreeMap::new(), calls.0.tree(), ROOT);
    let (mut walk, start) = (Walk::every_call("h.test", "default"), calls.enter(ROOT.to_owned()));
    walk.run(&mut calls, &start, Inputs::Root(Rc::new(given)), &Tests::default());
    assert!(walk.problems.is_empty(), "{:?}", walk.problems);
    let search = ReadSearch {
        workspace: top,
        repository: top,
        work_dir: ROOT,
        unit_dir: Some(ROOT).filter(|_| top.join(UNIT).exists()),
        generated: None,
        files_matching: tf_workspace::files_matching,
        with_mentions,
    };
    FileReads::of(&search, &walk.scopes)
}

/// The same files must give the same answers with a BOM and CRLF.
fn reads_of(files: &[(&str, &str)], with_mentions: bool) -> [FileReads; 2] {
    [("", "\n"), ("\u{feff}", "\r\n")].map(|(start, line_end)| {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let text = format!("{start}{}", text.replace('\n', line_end));
            tf_base::files::write(&top.path().join(name), text.as_bytes(), false).unwrap();
        }
        search(top.path(), with_mentions)
    })
}

/// `expected` has the files that are read, and with a `!` before them some that are not.
#[track_caller]
fn assert_bounded(files: &[(&str, &str)], expected: &str) {
    for reads in reads_of(files, true) {
        for word in expected.split(' ').chain(["!README.md", "!live/other/main.tf"]) {
            let wanted = if word.starts_with('!') { None } else { Some(Reach::Named) };
            assert_eq!(
                reads.reach(word.trim_start_matches('!'), false),
                wanted,
                "{word} {files:#?}"
            );
        }
    }
}

#[track_caller]
fn assert_unbounded(files: &[(&str, &str)], reason: &str) {
    for reads in reads_of(files, true) {
        let found = reads.reach("README.md", false);
        assert!(
            matches!(&found, Some(Reach::Unbounded(why)) if why.contains(reason)),
            "{found:?} {files:#?}"
        );
        for file in ["x/main.tf", "x/BUILD.bazel", "x/.terraform.lock.hcl", "x/terragrunt.hcl"] {
            assert_eq!(reads.reach(file, false), None, "{file} {files:#?}");
        }
    }
}

#[test]
fn each_spelling_of_a_path_leads_to_its_file_alone() {
    let shared = r#"
        variable "given" {}
        variable "flag" {}
        variable "dirs" { default = { one = "../../x" } }
        locals { top = "${path.module}/../.." }
        resource "aws_x" "later" { description = "../../x" }
    "#;
    for (path, expected) in [
        (r#""../../x/a.txt""#, "x/a.txt !x/b.txt"),
        (r#""${local.top}/x/a.txt""#, "x/a.txt !x/b.txt"),
        (r#""${var.given}/a.txt""#, "y/a.txt !x/a.txt"),
        (r#""${var.dirs["one"]}/a.txt""#, "x/a.txt !y/a.txt"),
        (r#""${dirname(dirname(path.cwd))}/x/a.txt""#, "x/a.txt !y/a.txt"),
        (r#""${abspath(local.top)}/x/${basename(abspath(path.root))}""#, "x/app !x/b"),
        (r#"format("%s/x/%s.txt", local.top, var.flag)"#, "x/a.txt x/y/b.txt !x/a.md !y/a.txt"),
        (r#"join("/", ["..", "..", "x", var.flag])"#, "x/a.txt !y/a.txt"),
        (r#"var.flag ? "../a" : "../b""#, "live/a live/b !live/c"),
        (r#"false ? "../a" : "../b""#, "live/b !live/a"),
        (r#"lookup({ a = "../a" }, var.flag, "../b")"#, "live/a live/b !live/c"),
        (r#"try({ a = "../a" }.b, "../b")"#, "live/b !live/a"),
        (r#""${aws_x.later.description}/a.txt""#, "x/a.txt !y/a.txt"),
        (r#""${aws_x.later.id}/a.txt""#, "a.txt x/a.txt !x/data.txt"),
        (r#""../../x/${var.flag}/../a.txt""#, "x/a.txt !x/b.txt"),
        (r#""${path.module}/${replace("../../x", var.flag, "")}/a.txt""#, "x/a.txt !x/b.txt"),
        ("trimspace(<<-END\n  ${local.top}/x/a.txt\n  END\n)", "x/a.txt !x/b.txt"),
        (r#"pathexpand("~/.ssh/id.pub")"#, "!live/.ssh/id.pub"),
    ] {
        for usage in [
            "output \"a\" {\nvalue = filesha1(PATH)\n}",
            "data \"local_file\" \"a\" {\nfilename = PATH\n}",
            "provider \"aws\" {\nshared_config_files = [PATH]\n}",
            "check \"a\" {\ndata \"local_file\" \"a\" {\nfilename = PATH\n}\n}",
        ] {
            let main = format!("{shared}\n{}\n", usage.replace("PATH", path));
            let variables = ("live/app/terraform.tfvars", "given = \"../../y\"\n");
            assert_bounded(&[(MAIN, &main), variables], expected);
        }
    }
}

#[test]
fn every_instance_and_every_attribute_counts() {
    for (main, expected) in [
        (
            "data \"archive_file\" \"a\" {\nfor_each = toset([\"a\", \"b\"])\nsource_dir = \"${path.module}/../${each.key}\"\noutput_path = \"../${each.key}.zip\"\n}\noutput \"a\" { value = filemd5(data.archive_file.a[\"a\"].output_path) }",
            "live/a/x.py live/b/deep/main.tf !live/c/x.py",
        ),
        (
            "data \"local_file\" \"a\" {\ncount = 2\nfilename = \"../${count.index}.txt\"\n}",
            "live/0.txt live/1.txt !live/2.txt",
        ),
        ("data \"external\" \"a\" {\ncount = 0\nprogram = [file(\"../a\")]\n}", "!live/a"),
        (
            "variable \"v\" {}\nlocals { a = { for k, v in { a = var.v, b = 1 } : k => file(\"../${k}\") } }",
            "live/a live/b !live/c",
        ),
        (
            "locals { a = [for f in fileset(\"../..\", \"x/*.{a,b}\") : filemd5(\"../../${f}\")] }",
            "x/new.a x/new.b !y/new.a",
        ),
        (
            "locals { a = fileset(path.module, \"../x/*.a\") }",
            "live/x/1.a !live/x/1.b !live/x/y/1.a",
        ),
        (
            "resource \"aws_x\" \"a\" {\ndynamic \"b\" {\nfor_each = [\"a\"]\niterator = it\ncontent {\nc { anything = [{ d = \"../${it.value}\" }] }\n}\n}\n}",
            "live/a live/a/b !live/b !live/a/main.tf",
        ),
        (
            "resource \"aws_iam_role\" \"a\" {\npath = \"/\"\nname = aws_x.a.id\nkey = \"${aws_x.a.arn}/*\"\ntags = { a = \"../..\" }\n}",
            "!live/a",
        ),
        (
            "resource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" {\nworking_dir = \"../..\"\ncommand = \"sh ../go.sh ${aws_x.a.id}\"\n}\n}",
            "live/go.sh !live/other.sh",
        ),
        ("resource \"helm_release\" \"a\" { chart = \"../chart\" }", "live/chart/Chart.yaml"),
        ("module \"a\" {\nsource = \"a/b/c\"\ncode = \"../src\"\n}", "live/src/a.py"),
        ("locals { a = provider::local::direxists(\"../a\") }", "live/a/b"),
        ("locals { a = \"%{for n in [1]}${file(\"../${n}\")}%{endfor}\" }", "live/1 !live/2"),
    ] {
        assert_bounded(&[(MAIN, &format!("{main}\n"))], expected);
    }
}

#[test]
fn paths_are_followed_through_modules_templates_and_files() {
    let main = r#"
        module "where" { source = "../../lib/where" }
        module "reader" {
          for_each = { a = { name = "a" }, b = { name = "b" } }
          source   = "../../lib/reader"
          settings = { id = aws_x.a.id, file = "${module.where.dir}/${each.value.name}.txt" }
          top      = "${path.module}/../.."
        }
        module "off" {
          count  = 0
          source = "../../lib/program"
        }
        locals {
          page = templatefile("../../t/page.tpl", { name = "c" })
          all  = [for f in fileset("../../u", "*") : templatefile("../../u/${f}", {})]
        }
    "#;
    let reader =
        "variable \"settings\" {}\nvariable \"top\" {}\nlocals { a = file(var.settings.file) }\n";
    let files = [
        (MAIN, main),
        ("lib/where/main.tf", "output \"dir\" { value = \"${path.module}/data\" }\n"),
        ("lib/reader/main.tf", reader),
        ("lib/program/main.tf", "data \"external\" \"a\" {}\n"),
        ("t/page.tpl", "a line\n${file(\"../../x/${name}.txt\")}\n"),
        ("u/one", "${file(\"../../x/d.txt\")}"),
    ];
    let expected = "lib/where/data/a.txt lib/where/data/b.txt t/page.tpl x/c.txt x/d.txt";
    assert_bounded(&files, &format!("{expected} !lib/where/data/c.txt !x/e.txt"));

    let changed = "resource \"aws_x\" \"a\" {\ninner { a = file(\"../new\") }\n}\n";
    let first = changed.replace("new", "old");
    assert_bounded(&[(MAIN, &first), ("live/app/override.tf", changed)], "live/new !live/old");

    let json = r#"{"locals": {"dir": "../.."}, "data": {"local_file": {"a": {"filename": "${local.dir}/x/a"}}},
        "resource": {"aws_x": {"a": {"inner": [{"any": "../../x/b"}], "c": "${file(\"../c\")}"}}}}"#;
    assert_bounded(&[("live/app/main.tf.json", json)], "x/a x/b live/c !x/d");
}

#[test]
fn what_cannot_be_bounded_reaches_all_but_configuration() {
    let unknown = "live/app/main.tf:2 reads a path that cannot be worked out";
    let program = "live/app/main.tf:2 runs a program while planning";
    for (main, reason) in [
        ("locals { a = file(var.v) }", unknown),
        ("locals { a = fileset(var.v, \"**\") }", unknown),
        ("data \"local_file\" \"a\" { filename = aws_x.a.id }", unknown),
        ("resource \"aws_s3_object\" \"a\" { source = var.v }", unknown),
        (
            "locals { a = file(\"../../${var.v}\") }",
            "main.tf:2 reads a path that is only known in part",
        ),
        (
            "locals { a = templatefile(\"${var.v}/a.tpl\", {}) }",
            "renders a template that is not known",
        ),
        ("data \"external\" \"a\" { program = [\"sh\", \"a.sh\"] }", program),
        ("data \"local_command\" \"a\" { command = \"a\" }", program),
        ("resource \"helm_release\" \"a\" {\npostrender { binary_path = \"a\" }\n}", program),
        (
            "terraform {\nrequired_providers {\nshell = { source = \"acme/shell\" }\n}\n}",
            "acme/shell",
        ),
    ] {
        assert_unbounded(&[(MAIN, &format!("variable \"v\" {{}}\n{main}\n"))], reason);
    }
}

#[test]
fn another_roots_configuration_is_found_by_the_quick_search() {
    for main in [
        "locals { a = file(\"../other/main.tf\") }\n",
        "data \"archive_file\" \"a\" { source_dir = \"../other\" }\n",
        "variable \"v\" {}\nlocals { a = file(\"../${var.v}/main.tf\") }\n",
    ] {
        for reads in reads_of(&[(MAIN, main)], false) {
            assert_eq!(reads.reach("live/other/main.tf", false), Some(Reach::Named), "{main}");
        }
    }
}

#[test]
fn a_cycle_or_a_long_chain_ends() {
    assert_unbounded(
        &[(MAIN, "locals {\na = local.b\nb = file(local.a)\n}\n")],
        "cannot be worked out",
    );
    let chain: String = (0..400).map(|at| format!("a{at} = [local.a{}][0]\n", at + 1)).collect();
    let main = format!("locals {{\n{chain}a400 = aws_x.a.id\nb = file(local.a0)\n}}\n");
    let deep = std::thread::Builder::new().stack_size(8 << 20);
    deep.spawn(move || assert_unbounded(&[(MAIN, &main)], "main.tf:")).unwrap().join().unwrap();
}

#[test]
fn a_unit_reads_through_its_includes_and_parent_files() {
    let unit = r#"
        include "root" {
          path   = find_in_parent_folders("root.hcl")
          expose = true
        }
        locals {
          env    = read_terragrunt_config(find_in_parent_folders("env.hcl"))
          own    = file("${get_repo_root()}/settings/${basename(get_terragrunt_dir())}.yaml")
          secret = sops_decrypt_file("../../secrets/${local.env.locals.name}.enc")
          maybe  = fileexists("${get_parent_terragrunt_dir()}/flags/${include.root.locals.flag}")
          by_env = read_tfvars_file("${get_path_to_repo_root()}/vars/${get_env("STAGE", "a")}.tfvars")
        }
        terraform {
          after_hook "a" {
            commands = ["apply"]
            execute  = ["echo"]
          }
        }
        inputs = { top = get_repo_root(), code = "${get_repo_root()}/src" }
    "#;
    let root = r#"
        locals { flag = "on" }
        terraform {
          extra_arguments "a" {
            commands           = get_terraform_commands_that_need_vars()
            optional_var_files = ["${get_parent_terragrunt_dir()}/by_unit/${path_relative_to_include()}.tfvars"]
            arguments          = ["-lock=false", "-var-file=${get_repo_root()}/all.tfvars"]
          }
        }
        generate "a" {
          path     = "a.tf"
          contents = <<-END
            locals { a = file("${get_repo_root()}/generated.txt") }
          END
        }
    "#;
    let env = "locals {\nname = \"prod\"\na = file(\"${get_terragrunt_dir()}/of_env.txt\")\n}\n";
    assert_bounded(
        &[(UNIT, unit), ("root.hcl", root), ("env.hcl", env)],
        "root.hcl live/root.hcl env.hcl live/env.hcl settings/app.yaml secrets/prod.enc flags/on vars/b.tfvars \
         by_unit/live/app.tfvars all.tfvars generated.txt of_env.txt src/a.py \
         !settings/db.yaml !secrets/dev.enc !flags/off !by_unit/live/db.tfvars !other/env.hcl !live/db/terragrunt.hcl",
    );

    for (text, reason) in [
        ("inputs = { a = run_cmd(\"a\") }\n", "root.hcl:1 runs a program"),
        (
            "terraform {\nbefore_hook \"a\" { commands = [\"plan\"] }\n}\n",
            "root.hcl:2 runs a program",
        ),
        ("inputs = { a = file(dependency.a.outputs.b) }\n", "root.hcl:1 reads a path"),
        ("# A comment.\rinputs = { a = file(\"a\") }\r", "configuration that we cannot follow"),
        ("locals {\n", "configuration that we cannot follow"),
    ] {
        let unit = "include { path = find_in_parent_folders(\"root.hcl\") }\n";
        assert_unbounded(&[(UNIT, unit), ("root.hcl", text)], reason);
    }
}
