//! The commands that write to the sources: the lock updaters and the formatter.

mod change;
mod checksums;
mod flags;
mod format;
mod given_variables;
mod jobs;
mod lock;
mod lock_all;
mod oci;
mod outdated;
mod pins;
mod rules;
mod targets;

use clap::Parser;
use serde::Deserialize;
use tf_base::console;
use tf_workspace::Launch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Lock(lock::Request),
    LockAll(lock_all::Request),
    Format(format::Request),
}

fn main() {
    console::main(|| {
        let launch = Launch::find()?;
        let flags = launch.long_flags();
        match launch.request()? {
            Request::Lock(request) => lock::update(&launch, request, &Parser::parse_from(flags)),
            Request::LockAll(request) => {
                lock_all::update(&launch, &request, &Parser::parse_from(flags))
            }
            Request::Format(request) => format::run(&launch, &request, &Parser::parse_from(flags)),
        }
    })
}
