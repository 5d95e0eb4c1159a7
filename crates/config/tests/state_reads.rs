//! The instances of state reads, and their addresses.

use std::rc::Rc;
use tf_config::{Assignments, DeclaredFiles, Files, Inputs, Loader, MemoryTree, Scope, Tree};
use tf_protocol::Engine;

const DECLARATIONS: &str = r#"
variable "token" {
  default   = "hunter2"
  sensitive = true
}
locals {
  backend = { bucket = "b", token = var.token, role = data.aws_iam_role.x.arn }
  peers = {
    a = { on = true, config = merge(local.backend, { key = "a" }) }
    b = { on = false, config = merge(local.backend, { key = "b" }) }
    c = { on = true, config = merge(local.backend, { key = "c" }) }
  }
}
"#;

fn read(arguments: &str) -> String {
    format!("data \"terraform_remote_state\" \"s\" {{\nbackend = \"s3\"\n{arguments}\n}}\n")
}

/// The `key` setting of each read of the last module. Each module is the one that the
/// module before it calls.
fn reads_in(tree: impl Tree, dirs: &[&str]) -> String {
    let loader = Loader::new(Engine::Tofu, tree);
    let inputs = Inputs::Root(Rc::new(Assignments::default()));
    let root = Scope::new(loader.module(dirs[0]), inputs, ".", "default");
    let last = dirs[1..].iter().fold(root.clone(), |caller, dir| {
        let arguments = caller.module().calls[0].arguments.clone();
        Scope::new(loader.module(dir), Inputs::from_caller(caller, arguments), dir, "default")
    });
    let described = last.state_reads(&root).into_iter().map(|read| {
        let key = read.settings.and_then(|settings| {
            assert!(settings.config.get("token").is_none_or(Result::is_err));
            settings.config["key"].clone()
        });
        let key = key.map_or_else(|why| why.to_string(), |key| key.to_string());
        key.replace('"', "")
    });
    Vec::from_iter(described).join(" ")
}

fn reads(modules: &[&str]) -> String {
    let (mut tree, dirs) = (MemoryTree::default(), ["", "one", "two"]);
    tree.files.insert("declarations.tf".to_owned(), DECLARATIONS.into());
    for (dir, text) in dirs.iter().zip(modules) {
        tree.files.insert(tf_address::path::child(dir, "main.tf"), (*text).into());
    }
    reads_in(tree, &dirs[..modules.len()])
}

#[test]
fn an_unknown_part_does_not_hide_the_address() {
    for (arguments, expected) in [
        ("config = merge(local.backend, { key = \"x\" })", "x"),
        ("config = try(local.peers.z.config, local.peers.b.config)", "b"),
        (
            "for_each = { for k, v in local.peers : k => v if v.on }\nconfig = each.value.config",
            "a c",
        ),
        ("for_each = true ? local.peers : {}\nconfig = lookup(each.value, \"config\")", "a b c"),
        ("for_each = false ? local.peers : {}\nconfig = each.value.config", ""),
        ("for_each = toset([\"y\", \"x\", \"y\"])\nconfig = { key = each.value }", "x y"),
        ("count = 2\nconfig = (values(local.peers)[*].config)[count.index]", "a b"),
        ("count = length(local.peers) > 5 && data.a.b.c ? 1 : 0\nconfig = { key = 1 }", ""),
        ("for_each = data.a.b.c\nconfig = { key = \"same\" }", "same"),
    ] {
        assert_eq!(reads(&[&read(arguments)]), expected, "{arguments}");
    }
}

#[test]
fn an_unknown_address_has_its_reason_and_place() {
    for (arguments, expected) in [
        ("for_each = data.a.b.c\nconfig = { key = each.key }", "main.tf:3: the data source data.a"),
        ("config = { key = local.backend.role }", "declarations.tf:7: the data source"),
        ("config = { key = local.backend.token }", "declarations.tf:7: var.token is sensitive"),
        ("config = merge({ key = \"x\" }, data.a.b.c)", "main.tf:3: the data source data.a"),
        ("count = 1e6\nconfig = { key = count.index }", "main.tf:3: each of more than 1000"),
    ] {
        let found = reads(&[&read(arguments)]);
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn each_instance_of_each_call_above_a_read_counts() {
    let call = |arguments: &str| format!("module \"m\" {{\nsource = \"./m\"\n{arguments}\n}}\n");
    let variable =
        "variable \"in\" { type = object({ key = string, token = optional(string) }) }\n";
    let middle = call("count = 2\nin = merge(var.in, { key = \"${var.in.key}${count.index}\" })");
    let (middle, reader) = (middle + variable, read("config = var.in") + variable);
    let through = |top: &str| reads(&[&call(top), &middle, &reader]);
    assert_eq!(
        through("for_each = { for k, v in local.peers : k => v if v.on }\nin = each.value.config"),
        "a0 a1 c0 c1"
    );
    assert_eq!(through("count = 0\nin = data.a.b.c"), "");
    assert_eq!(through("count = data.a.b.c\nin = local.peers.b.config"), "b0 b1");
    let many = through("count = 999\nin = merge(local.backend, { key = count.index })");
    assert!(many.contains("more than 1000 instances"), "{many}");
}

/// A tree with only declared files.
struct Declared(MemoryTree);

impl Tree for Declared {
    fn list(&self, dir: &str) -> std::io::Result<Vec<String>> {
        self.0.list(dir)
    }

    fn read(&self, path: &str) -> std::io::Result<Vec<u8>> {
        self.0.read(path)
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        let declared = [("app/there".to_owned(), ())].into();
        Some(Rc::new(DeclaredFiles::only(declared, |()| std::env::current_exe())))
    }
}

#[test]
fn a_file_that_is_not_declared_is_never_taken_for_absent() {
    let key_of = |expression: &str| {
        let main = read(&format!("config = {{ key = {expression} }}"));
        reads_in(Declared(MemoryTree::from_iter([("app/main.tf", &*main)])), &["app"])
    };
    assert_eq!(key_of("fileexists(\"there\")"), "true");
    for expression in ["fileexists(\"x\")", "try(file(\"x\"), 1)", "length(fileset(\".\", \"*\"))"]
    {
        assert!(key_of(expression).contains("only declared files can be seen"), "{expression}");
    }
}
