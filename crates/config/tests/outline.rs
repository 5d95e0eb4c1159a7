//! The outline pass, against files that trip HCL parsers.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

use proptest::{prelude::*, test_runner::RngSeed};
use std::{collections::BTreeMap, path::Path, rc::Rc};
use tf_config::{Loader, MemoryTree, Module};
use tf_protocol::Engine;

const CALL: &str = "\nmodule \"after\" {\n  source = \"./after\"\n}\n";

fn load(name: &str, bytes: &[u8]) -> Rc<Module> {
    let tree =
        MemoryTree { prefix: String::new(), files: [(name.to_owned(), bytes.to_vec())].into() };
    Loader::new(Engine::Terraform, &tree).module("")
}

fn calls(module: &Module) -> Vec<(&str, usize)> {
    module.calls.iter().map(|call| (call.name.as_str(), call.source.place().line)).collect()
}

/// The files are sorted by whether `terraform fmt` parses them.
fn samples(kind: &str) -> BTreeMap<String, Vec<u8>> {
    let dir =
        Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("tests/data").join(kind);
    let entries = fs_err::read_dir(dir).unwrap().map(Result::unwrap);
    entries
        .map(|entry| {
            (entry.file_name().into_string().unwrap(), fs_err::read(entry.path()).unwrap())
        })
        .collect()
}

#[test]
fn a_call_after_any_valid_file_is_found() {
    let samples = samples("valid");
    assert!(samples.len() > 70);
    for (name, bytes) in samples {
        let line = bytes.iter().filter(|&&byte| byte == b'\n').count() + 3;
        let module = load("main.tf", &[&bytes, CALL.as_bytes()].concat());
        assert_eq!(calls(&module), [("after", line)], "{name}: {:?}", module.problems);
    }
}

#[test]
fn an_invalid_file_never_hides_a_call_in_silence() {
    for (name, bytes) in samples("invalid") {
        let module = load("main.tf", &[&bytes, CALL.as_bytes()].concat());
        let is_placed = module.problems.first().is_some_and(|problem| problem.place().is_some());
        assert!(is_placed || calls(&module).len() == 1, "{name}");
    }
}

#[test]
fn syntax_errors_name_the_line_where_the_trouble_starts() {
    for (text, expected) in [
        ("a = 1\nb {\n  c = 1\n", "main.tf:2: syntax error: this block is never closed"),
        ("a = 1\nb = \"x\nc = 1\n", "main.tf:2: syntax error: this string is never closed"),
        (
            "\n\na = [1,\n(2]\n",
            "main.tf:4: syntax error: this bracket is still open at the next `]`",
        ),
        ("a = <<E\nx\n", "main.tf:1: syntax error: this heredoc is never closed"),
        ("a = 1\n}\n", "main.tf:2: syntax error: this `}` closes nothing"),
        ("# a\rb = 1\r", "main.tf:1: the file's lines end in a bare CR"),
        ("a =\n", "main.tf:1: syntax error: `a` has no value"),
        ("\n<<<<<<< HEAD\n", "main.tf:2: syntax error: this is a merge conflict"),
        ("module \"../x\" { source = \"./x\" }", "main.tf:1: module \"../x\" has an invalid name"),
    ] {
        let message = load("main.tf", text.as_bytes()).problems[0].to_string();
        assert!(message.starts_with(expected) && message.contains("fix: "), "{message}");
    }
    assert!(load("main.tf", b"\xff\xfea\0").problems[0].text().contains("UTF-16"));
    assert_eq!(load("a.tf.json", b"{\n\"module\": ,}").problems[0].place().unwrap().line, 2);
}

#[test]
fn depth_does_not_overflow_the_stack() {
    let depth = 200_000;
    for (open, middle, close) in [("[", "1", "]"), ("\"${", "1", "}\"")] {
        let text = format!("a = {}{middle}{}{CALL}", open.repeat(depth), close.repeat(depth));
        assert_eq!(calls(&load("main.tf", text.as_bytes())), [("after", 3)]);
    }
    let text = format!("{}{}{CALL}", "b {\n".repeat(depth), "}\n".repeat(depth));
    assert_eq!(calls(&load("main.tf", text.as_bytes())).len(), 1);
    let text = format!("{{\"locals\": {{\"file\": {}{}}}}}", "[".repeat(depth), "]".repeat(depth));
    assert!(load("main.tf.json", text.as_bytes()).problems.is_empty());
}

#[test]
fn json_counts_repeated_keys_arrays_and_no_comments() {
    let text = r#"{"//": "note", "module": {"a": {"source": "./a", "//": "x"}},
        "module": [{"b": {"source": "./b"}}, {"c": [{"source": "./c"}]}]}"#;
    let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for text in [text, &saved_on_windows] {
        assert_eq!(calls(&load("main.tf.json", text.as_bytes())), [("a", 1), ("b", 2), ("c", 2)]);
    }
}

/// Expressions full of things that look like the end of one, or like a call.
fn expression() -> impl Strategy<Value = String> {
    let leaves =
        ["1", "a.b", "\"}\"", "\"$${\"", "\"\\\"#\"", "/* } */ x", "\"module \\\"x\\\" {\""];
    prop::sample::select(leaves.to_vec()).prop_map(str::to_owned).prop_recursive(
        5,
        40,
        2,
        |inner| {
            (inner.clone(), inner, 0..6).prop_map(|(a, b, shape)| match shape {
                0 => format!("[{a}, # ]\n{b}]"),
                1 => format!("{{\n k = {a} // }}\n j = {b}\n}}"),
                2 => format!("\"${{{a}}} %{{ if {b} }}x%{{ endif }}\""),
                3 => format!("(<<-E\n module \"no\" {{\n ${{{a}}}E\n EX \"\n E\n)"),
                4 => format!("{a} ? {b} : 0"),
                _ => format!("file({a}, {b})"),
            })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn only_the_real_call_is_found_however_the_file_is_saved(value in expression(), windows: bool) {
        let text = format!("locals {{\n  a = {value}\n}}{CALL}");
        let line = text.lines().count() - 1;
        let text = if windows { format!("\u{feff}{}", text.replace('\n', "\r\n")) } else { text };
        let module = load("main.tf", text.as_bytes());
        prop_assert_eq!(calls(&module), [("after", line)]);
    }

    #[test]
    fn any_text_gives_an_outline_or_a_placed_error(text in r#"([a=\n {}\[\]()"\\$%#/*é-]|<<E\n|E\n|file\(){0,24}"#) {
        prop_assert!(load("main.tf", text.as_bytes()).problems.iter().all(|problem| problem.place().is_some()));
    }
}
