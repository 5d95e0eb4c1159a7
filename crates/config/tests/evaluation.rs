//! Static evaluation.

use proptest::prelude::*;
use std::rc::Rc;
use tf_config::{Assignments, Inputs, Loader, MemoryTree, Scope};
use tf_protocol::Engine;

const DECLARATIONS: &str = r#"
variable "env"    { default = "Dev" }
variable "unset"  {}
variable "count_" { type = number }
variable "pins"   { type = map(string) }
variable "secret" {
  default   = "x"
  sensitive = true
}
variable "late" {
  default = "x"
  const   = false
}
locals {
  name  = "app-${lower(var.env)}"
  cycle = local.cycle
  data  = data.http.x.body
}
"#;

fn root(files: &[(&str, &str)]) -> Rc<Scope> {
    let tree: MemoryTree = files.iter().copied().chain([("vars.tf", DECLARATIONS)]).collect();
    let given = [("count_", "03"), ("pins", "{ a = \"1.0\" }")]
        .map(|(name, text)| (name.into(), text.into()));
    let inputs = Inputs::Root(Rc::new(Assignments::load(&given.into(), &tree, "")));
    Scope::new(Loader::new(Engine::Tofu, &tree).module(""), inputs, ".", "prod")
}

fn first_source(scope: &Scope) -> String {
    scope.string(&scope.module().calls[0].source).unwrap_or_else(|problem| problem.to_string())
}

fn evaluate(expression: &str, files: &[(&str, &str)]) -> String {
    let main = format!("module \"m\" {{\n  source = {expression}\n}}");
    first_source(&root(&[files, &[("main.tf", &main)]].concat()))
}

#[test]
fn knows_literals_templates_conditionals_and_functions() {
    for (expression, expected) in [
        (r#""a\tb $${x} \u00e9""#, "a\tb ${x} é"),
        (r#""${local.name}/${terraform.workspace}/${path.module}""#, "app-dev/prod/."),
        (r#"var.count_ == 3 && var.env != "x" || false ? "yes" : data.a.b"#, "yes"),
        (r#"false && true || true ? 1.50 : 0"#, "1.5"),
        (r#""a %{~ if var.count_ > 3 } b %{ else ~} c %{~ endif ~} d ${~ 1}""#, "acd1"),
        (r#"format("%s-%02d-%v%%", upper(var.env), var.count_, true)"#, "DEV-03-true%"),
        (r#"join("/", ["a", 1], [replace("x.y", ".", "-")])"#, "a/1/x-y"),
        (r#"replace("v1.2", "/^v(\\d+).*/", "$1")"#, "1"),
        (r#"format("%s%s", [lookup(var.pins, "b", "none"), var.pins["a"]]...)"#, "none1.0"),
        ("<<-E\n    a\n      ${var.env}\n    E", "a\n  Dev\n"),
    ] {
        assert_eq!(evaluate(expression, &[]), expected, "{expression}");
    }
}

#[test]
fn says_what_it_cannot_know_and_where() {
    for (expression, expected) in [
        ("var.unset", "main.tf:2: var.unset has no value"),
        ("var.secret", "main.tf:2: var.secret is sensitive"),
        ("var.late", "main.tf:2: var.late is declared with const = false"),
        ("var.nope", "main.tf:2: var.nope is not declared"),
        ("local.data", "vars.tf:17: the data source data.http cannot be known"),
        ("local.cycle", "vars.tf:16: local.cycle depends on itself"),
        ("provider::aws::arn_parse(\"x\")", "main.tf:2: the provider function arn_parse()"),
        ("timestamp()", "main.tf:2: the result of timestamp() cannot be known"),
        ("module.other.id", "main.tf:2: module.other cannot be known"),
        ("1 % 0", "main.tf:2: the result of a division by zero"),
        ("1 / 3", "main.tf:2: the exact result of this arithmetic"),
        ("try(local.data, \"x\")", "vars.tf:17: the data source data.http"),
        ("try([data.a.b, \"x\"][1], \"y\")", "main.tf:2: the data source data.a"),
        ("can(var.unset)", "main.tf:2: var.unset has no value"),
        ("true ? 1 : local.data", "main.tf:2: the type that this value shares"),
        ("nonsensitive(var.secret)", "main.tf:2: var.secret is sensitive"),
        ("sensitive(\"x\")", "main.tf:2: this value is sensitive"),
        ("convert(1, string)", "main.tf:2: tofu has no function convert()"),
        ("format()", "main.tf:2: this call has too few arguments"),
        ("[]", "main.tf:2: expected a string, found a list"),
    ] {
        let message = evaluate(expression, &[]);
        assert!(message.starts_with(expected) && message.contains("fix: "), "{message}");
    }
}

#[test]
fn variable_files_beat_the_environment_in_the_engines_order() {
    let mut files = vec![("other.tfvars", "count_ = 9")];
    assert_eq!(evaluate("var.count_", &files), "3");
    files.push(("terraform.tfvars", "\u{feff}count_ = 4\r\n"));
    assert_eq!(evaluate("var.count_", &files), "4");
    files.push(("a.auto.tfvars.json", r#"{"count_": 5, "env": "${literal}"}"#));
    assert_eq!(evaluate("\"${var.count_}${var.env}\"", &files), "5${literal}");
    files.push(("z.auto.tfvars", "count_ = \""));
    assert!(evaluate("var.count_", &files).starts_with("z.auto.tfvars:1: syntax error"));
    assert_eq!(evaluate("\"./needs-no-value\"", &files), "./needs-no-value");
}

#[test]
fn a_child_takes_its_callers_arguments() {
    let caller = root(&[(
        "main.tf",
        "module \"c\" {\n source = \"./c\"\n ref = local.name\n other = data.a.b\n}",
    )]);
    let json =
        r#"{"variable": {"ref": {"default": "no"}}, "module": {"m": {"source": "./${var.ref}"}}}"#;
    let child =
        Loader::new(Engine::Tofu, &MemoryTree::from_iter([("main.tf.json", json)])).module("");
    let inputs =
        Inputs::from_caller(Rc::clone(&caller), caller.module().calls[0].arguments.clone());
    assert_eq!(first_source(&Scope::new(child, inputs.clone(), "c", "default")), "./app-dev");
    assert_eq!(inputs.describe(&inputs.asked()), r#"["app-dev"]"#);
}

#[test]
fn long_and_swelling_chains_of_locals_are_refused() {
    for (length, step) in
        [(5000, "local.lN"), (60, "\"${local.lN}${local.lN}\""), (60, "[local.lN, local.lN]")]
    {
        let chain =
            (0..length).map(|n| format!("l{} = {}\n", n + 1, step.replace('N', &n.to_string())));
        let locals = format!("locals {{\nl0 = \"x\"\n{}}}", chain.collect::<String>());
        assert!(
            evaluate(&format!("jsonencode(local.l{length})"), &[("chain.tf", &locals)])
                .contains("cannot be known")
        );
    }
}

#[test]
fn finds_the_files_that_are_read_at_any_depth() {
    let main = "a {\nb {\nc {\nd {\ne {\n x = [for f in fileset(\"../${local.name}\", \"*.yml\") : file(f)] # file(\"no\")\n}\n}\n}\n}\n}";
    let json = r#"{"output": {"o": {"value": ["${fileexists(\"${path.module}/flag\")}"]}}}"#;
    let reaches = root(&[("main.tf", main), ("o.tf.json", json)]).reaches();
    let reads = reaches.iter().filter(|reach| reach.is_read && reach.is_exact);
    let found: Vec<_> = reads
        .map(|read| (read.path.as_deref().unwrap(), read.pattern.as_deref(), read.place.line))
        .collect();
    assert_eq!(found, [("../app-dev", Some("*.yml"), 6), ("./flag", None, 1)]);
}

#[test]
fn the_files_that_resources_write_become_patterns() {
    let main = r#"
        resource "local_file" "a" { filename = "${path.module}/${local.name}[1].txt" }
        resource "local_sensitive_file" "b" { filename = "keys/${each.key}${count.index}.pem" }
        resource "local_file" "c" { filename = "${var.unset}/anywhere" }
        data "local_file" "d" { filename = "only_read" }
    "#;
    assert_eq!(root(&[("main.tf", main)]).written_files(), ["./app-dev[[]1[]].txt", "keys/*.pem"]);
}

#[test]
fn an_argument_is_evaluated_once_however_often_it_is_used() {
    // Evaluated anew at each use, this would take 12 to the power of 20 steps.
    let members: String = (0..12).map(|key| format!("k{key} = var.o.k{key}\n")).collect();
    let passing = format!(
        "variable \"o\" {{}}\nmodule \"m\" {{\n source = var.o.k3\n o = {{\n{members}}}\n}}"
    );
    let module =
        Loader::new(Engine::Tofu, MemoryTree::from_iter([("main.tf", &*passing)])).module("");
    let values: String = (0..12).map(|key| format!("k{key} = \"v{key}\"\n")).collect();
    let mut scope = root(&[(
        "main.tf",
        &format!("module \"m\" {{\n source = \"./m\"\n o = {{\n{values}}}\n}}"),
    )]);
    for _ in 0..20 {
        let inputs =
            Inputs::from_caller(Rc::clone(&scope), scope.module().calls[0].arguments.clone());
        scope = Scope::new(Rc::clone(&module), inputs, "m", "default");
    }
    assert_eq!(first_source(&scope), "v3");
}

#[test]
fn a_secret_that_cannot_be_evaluated_is_known_to_be_unknown() {
    let secrets = |text| root(&[("terraform.tfvars", text)]).sensitive_values().unwrap();
    let computed = secrets("secret = { password = \"Hunter-22\", ttl = 24 * 3600 }");
    assert!(computed.is_complete && computed.values[0]["ttl"] == 86400);
    let decomposed = secrets("secret = \"Hunte\u{301}r\"").values;
    assert!(decomposed.contains(&"Hunte\u{301}r".into()) && decomposed.contains(&"Huntér".into()));
    let looped = secrets("secret = [for part in [\"Hunter\"] : \"${part}-${1 / 3}\"]");
    assert!(!looped.is_complete && looped.values.contains(&"Hunter".into()));
}

#[test]
fn optional_attributes_take_their_defaults() {
    let typed = [(
        "t.tf",
        "variable \"m\" {\n type = map(object({ ref = optional(string, \"v1\") }))\n default = { a = {}, b = { ref = \"v3\" } }\n}",
    )];
    assert_eq!(evaluate(r#""${lookup(var.m.a, "ref", "v2")} ${var.m.b.ref}""#, &typed), "v1 v3");
}

#[test]
fn an_absolute_path_serves_a_file_read_and_nothing_else() {
    for expression in ["\"${path.cwd}/x\"", "upper(abspath(\"x\"))", "path.cwd == \"\" ? 1 : 2"] {
        assert!(
            evaluate(expression, &[]).contains("an absolute path cannot be known"),
            "{expression}"
        );
    }
    let reads =
        root(&[("main.tf", "a = [fileset(path.cwd, \"*\"), file(\"${abspath(path.module)}/x\")]")])
            .reaches();
    assert_eq!(reads.iter().flat_map(|read| &read.path).collect::<Vec<_>>(), [".", "././x"]);
}

#[test]
fn a_variable_is_sensitive_unless_its_flag_is_known_to_be_false() {
    let text = r#"
variable "a" { sensitive = "1" }
variable "b" { sensitive = 0.1 + 0.2 != 0.3 }
variable "c" { sensitive = false }
variable "d" { sensitive = "0" }
variable "e" {}
"#;
    let loader = Loader::new(Engine::Terraform, MemoryTree::from_iter([("main.tf", text)]));
    assert_eq!(Vec::from_iter(loader.module("").sensitive_variables()), ["a", "b"]);
}

#[test]
fn work_that_multiplies_is_refused() {
    for expression in [
        "length([for a in range(999) : [for b in range(999) : format(\"%60000s\", a) == b]])",
        "length(setproduct(range(999), range(999), range(999)))",
        "indent(999999999999, \"a\\nb\")",
        "replace(format(\"%60000s\", \"\"), \" \", format(\"%60000s\", \"\"))",
    ] {
        assert!(evaluate(expression, &[]).contains("cannot be known"), "{expression}");
    }
}

/// A string literal of awkward pieces.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = "a 1 0 9999 é - -- . , : ? ! & * # | > ' \\\" \\\\ [ ] { } ( ) % $ / @ << + e T Z \\n \\n \\r \\t \\u0000 \\ufeff \\u0085 2024-01-02T03:04:05 10.0.0.0/";
    let piece =
        proptest::sample::select(Vec::from_iter(pieces.split(' ').chain([" ", " ", ": ", "- "])));
    proptest::collection::vec(piece, 0..12).prop_map(|pieces| {
        format!("\"{}\"", pieces.concat().replace("%{", "%%{").replace("${", "$${"))
    })
}

proptest! {
    #[test]
    fn no_text_makes_a_function_panic(text in awkward_text(), number in any::<i64>()) {
        let calls = "yamldecode(A) jsondecode(A) csvdecode(A) tonumber(A) format(A,N,A) formatdate(A,T) \
            timeadd(T,A) timecmp(A,T) cidrhost(A,N) cidrsubnets(A,1) replace(A,\"/(.)/\",A) regexall(A,A) \
            substr(A,N,N) urldecode(A) element([1],N) range(N,0) pow(N,N) N*N*N%N";
        for call in calls.split_whitespace() {
            let call = call.replace('T', "\"2024-01-02T03:04:05Z\"").replace('N', &number.to_string());
            let place = tf_base::Place { file: "main.tf".to_owned(), line: 1 };
            drop(Scope::constant(&tf_config::Expr::from_text(place, &call.replace('A', &text))));
        }
    }
}
