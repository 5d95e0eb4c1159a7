//! The engines' built-in functions, by family. `calls.rs` has those that need more than values.

mod collections;
mod encodings;
pub mod files;
mod format;
mod hashes;
mod network;
mod numbers;
mod patterns;
mod sets;
mod strings;
mod time;
mod yaml;

use super::{Outcome, Scope, Typed, invalid, unknown};
use std::{collections::HashMap, ops::RangeInclusive, sync::LazyLock};
use tf_base::Problem;

/// Any number of arguments.
const MANY: usize = usize::MAX;

/// A name, how many arguments it takes, and what it does with them.
type Row<Body = fn(&[Typed]) -> Outcome> = (&'static str, RangeInclusive<usize>, Body);

/// How much of its arguments a function must know.
#[derive(Clone, Copy)]
pub enum Needs {
    Exact,
    /// Every part, but a number may be rounded and a path may be absolute.
    Known,
    /// It moves parts around, and may convert them.
    Convertible,
    /// It only moves parts around.
    Shape,
}

#[derive(Clone, Copy)]
pub enum Function {
    OfValues(&'static Row),
    OfFiles(&'static files::FileRow),
}

impl Function {
    pub fn call(self, scope: &Scope, arguments: &[Typed]) -> Outcome {
        let (Self::OfValues((_, count, _)) | Self::OfFiles((_, count, _))) = self;
        if !count.contains(&arguments.len()) {
            let amount = if arguments.len() < *count.start() { "few" } else { "many" };
            return Err(invalid(format!("this call has too {amount} arguments")));
        }
        match self {
            Self::OfValues((.., body)) => body(arguments),
            Self::OfFiles((.., body)) => body(scope, arguments),
        }
    }
}

static FUNCTIONS: LazyLock<HashMap<&str, (Function, Needs)>> = LazyLock::new(|| {
    let families = [
        (collections::OF_SHAPES, Needs::Shape),
        (collections::CONVERTING, Needs::Convertible),
        (collections::OF_VALUES, Needs::Exact),
        (encodings::FUNCTIONS, Needs::Exact),
        (hashes::FUNCTIONS, Needs::Exact),
        (network::FUNCTIONS, Needs::Exact),
        (numbers::FUNCTIONS, Needs::Known),
        (patterns::FUNCTIONS, Needs::Exact),
        (sets::FUNCTIONS, Needs::Exact),
        (strings::FUNCTIONS, Needs::Exact),
        (strings::OF_PATHS, Needs::Known),
        (time::FUNCTIONS, Needs::Exact),
    ];
    let of_values = families.into_iter().flat_map(|(rows, needs)| {
        rows.iter().map(move |row| (row.0, (Function::OfValues(row), needs)))
    });
    let of_files =
        files::FUNCTIONS.iter().map(|row| (row.0, (Function::OfFiles(row), Needs::Known)));
    of_values.chain(of_files).collect()
});

pub fn find(name: &str) -> Outcome<(Function, Needs)> {
    if name == "sensitive" {
        let problem = Problem::new("this value is sensitive, and would be written to disk");
        return Err(problem.fix("use a value that is no secret").into());
    }
    // `calls.rs` has taken the usual calls of these.
    if ["can", "convert", "nonsensitive", "templatefile", "templatestring", "try"].contains(&name) {
        let problem = Problem::new(format!("{name}() is evaluated early only in its usual form"));
        return Err(problem
            .fix("write each argument out, and use no template within a template")
            .into());
    }
    FUNCTIONS.get(name).copied().ok_or_else(|| unknown(&format!("the result of {name}()")))
}

/// The elements of a list of strings, none of which may be null.
fn texts(list: &Typed) -> Outcome<Vec<String>> {
    list.items()?.iter().map(Typed::text).collect()
}

/// For an argument that may have any type, but must have a value.
fn present(value: &Typed) -> Outcome<&Typed> {
    match value {
        Typed::Null(_) | Typed::Unknown(_) => Err(value.mistyped("a value")),
        _ => Ok(value),
    }
}

/// A count or an offset that may not be negative.
fn natural(value: &Typed) -> Outcome<usize> {
    value.whole()?.try_into().map_err(|_| invalid("this number cannot be negative"))
}
