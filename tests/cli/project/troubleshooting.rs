//! The troubleshooting page quotes messages that the product really has.

use regex_lite::Regex;
use support::checkout::{source, sources};

/// Each matches a comment, a character or a string. Only a string fills a group.
const RUST_TOKENS: &str = r##"//.*|'(?:\\.|[^'\\])'|r#"((?s:.*?))"#|"((?:\\(?s:.)|[^"\\])*)""##;
const STARLARK_TOKENS: &str = r#"#.*|"""(?s:.*?)"""|'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)""#;

#[test]
fn every_message_in_the_page_is_one_string_of_the_product() {
    let strings = product_strings();
    let page = source("docs/troubleshooting.md");
    let ours = page.split("## From Bazel").next().unwrap();
    let mut messages: Vec<_> =
        ours.lines().filter_map(|line| line.strip_prefix("| `")?.split("` |").next()).collect();
    assert!(messages.len() > 20);

    // An ellipsis stands for whatever the message fills in.
    messages.retain(|message| {
        let parts: Vec<_> = message.split('…').map(regex_lite::escape).collect();
        let pattern = Regex::new(&parts.join(".+")).unwrap();
        !strings.iter().any(|string| pattern.is_match(string))
    });
    assert!(messages.is_empty(), "no string of the product has these: {messages:#?}");
}

/// The string literals of the helpers and the rules, without those of comments and tests.
fn product_strings() -> Vec<String> {
    let is_product_rust = |name: &str| {
        name.starts_with("crates/")
            && name.contains("/src/")
            && name.ends_with(".rs")
            && !name.ends_with("/tests.rs")
            && !name.starts_with("crates/testkit/")
            && !name.starts_with("crates/xtask/")
    };
    let mut strings = Vec::new();
    for (_, text) in sources(is_product_rust) {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        strings.extend(literals(RUST_TOKENS, code));
    }
    for (_, text) in sources(|name| name.starts_with("terraform/") && name.ends_with(".bzl")) {
        strings.extend(literals(STARLARK_TOKENS, &text));
    }
    strings
}

fn literals(tokens: &str, code: &str) -> Vec<String> {
    let line_continuation = Regex::new(r"\\\n\s*").unwrap();
    let mut found = Vec::new();
    for token in Regex::new(tokens).unwrap().captures_iter(code) {
        if let Some(string) = token.get(1).or(token.get(2)) {
            found.push(line_continuation.replace_all(string.as_str(), "").into_owned());
        }
    }
    found
}
