//! The two commands that write to the sources: the lock updater and the formatter.

mod checksums;
mod format;
mod lock;

use clap::Parser;
use serde::Deserialize;
use tf_engine::Launch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Lock(lock::Request),
    Format(format::Request),
}

fn main() {
    tf_engine::report::main(|| {
        let launch = Launch::find()?;
        match launch.request()? {
            Request::Lock(request) => {
                lock::update(&launch, &request, &parse_flags(&launch.arguments))
            }
            Request::Format(request) => {
                format::run(&launch, &request, &parse_flags(&launch.arguments))
            }
        }
    })
}

/// Takes flags with one dash, as the engines spell them, or with two.
fn parse_flags<T: Parser>(arguments: &[String]) -> T {
    let is_long_flag = |word: &str| {
        word.len() > 2 && word.starts_with('-') && word[1..].starts_with(char::is_alphabetic)
    };
    let words = arguments
        .iter()
        .map(|word| if is_long_flag(word) { format!("-{word}") } else { word.clone() });
    T::parse_from(["bazel run <target> --".to_owned()].into_iter().chain(words))
}
