//! The Terragrunt units that BUILD files declare. The extension must not ask Terragrunt, which may run
//! commands and need credentials, so it takes a unit's source from the text of its target.

use crate::{
    Checkout, Directory,
    starlark::{self, Piece},
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::{Place, Problem, problem};
use tf_protocol::{
    Engine, Generation,
    names::{STACK_FILE, UNIT_FILE},
};

pub const UNIT_RULE: &str = "terragrunt_binary";

#[derive(Clone)]
pub struct DeclaredUnit {
    pub name: String,
    pub engine: Engine,
    /// Empty if it has none.
    pub source: String,
    /// Present if the stack file beside the target generates it.
    pub generation: Option<Generation>,
}

/// The package of a hub for what runs in `dir`. A stack file may choose a path that no package can have.
pub fn hub_package(dir: &str) -> String {
    const NOT_IN_A_PACKAGE: &AsciiSet = &CONTROLS.add(b':').add(b'\\');
    utf8_percent_encode(dir, NOT_IN_A_PACKAGE).to_string()
}

impl Directory {
    /// The calls for its own unit, and for those of its stack file.
    fn unit_calls(&self) -> Vec<Piece> {
        let has_unit = self.files.iter().any(|name| name.starts_with(UNIT_FILE));
        let has_stack = self.files.iter().any(|name| name == STACK_FILE);
        if !has_unit && !has_stack {
            return Vec::new();
        }
        let functions = [UNIT_RULE, self.directives.function_for(UNIT_RULE)];
        let mut statements = self.statements();
        statements.retain(|statement| {
            statement.as_call().is_some_and(|(function, _)| functions.contains(&function))
                && if statement.argument("path").is_some() { has_stack } else { has_unit }
        });
        statements
    }

    /// Why it is unknown what the units here need, if that is so.
    fn unit_problem(&self, text: &str) -> Option<Problem> {
        if text.contains(self.directives.function_for(UNIT_RULE))
            && starlark::split(text, '\n').is_none()
        {
            let problem = Problem::new("the unit is left out, because this file does not parse");
            return Some(problem.fix("close each bracket and each string"));
        }
        let name = self.unit_calls().iter().find_map(unreadable_argument)?;
        Some(problem!("the unit's {name} cannot be read").fix("write it out with plain strings"))
    }
}

fn unreadable_argument(call: &Piece) -> Option<&'static str> {
    if call.argument("generated_from").is_some_and(|code| dict_of_strings(&code).is_none()) {
        return Some("generated_from");
    }
    let is_unreadable = |code: String| starlark::unquote(&code).is_none();
    ["source", "engine", "path"]
        .into_iter()
        .find(|name| call.argument(name).is_some_and(is_unreadable))
}

/// `None` unless it is written out.
fn dict_of_strings(code: &str) -> Option<BTreeMap<String, String>> {
    let entries = starlark::split(code.strip_prefix('{')?.strip_suffix('}')?, ',')?;
    let entry = |entry: &Piece| match &starlark::split(&entry.code, ':')?[..] {
        [key, value] => starlark::unquote(&key.code).zip(starlark::unquote(&value.code)),
        _ => None,
    };
    entries.iter().filter(|entry| !entry.code.is_empty()).map(entry).collect()
}

impl DeclaredUnit {
    fn read(call: &Piece, package: &str) -> Self {
        let argument = |name: &str| starlark::unquote(&call.argument(name)?);
        let engine = argument("engine").and_then(|name| Engine::named(&name));
        let copies = call.argument("generated_from").and_then(|code| dict_of_strings(&code));
        Self {
            name: call.name().unwrap_or_default(),
            engine: engine.unwrap_or(Engine::Terraform),
            source: argument("source").unwrap_or_default(),
            generation: call.argument("path").map(|_| Generation {
                stack_dir: package.to_owned(),
                path: argument("path").unwrap_or_default(),
                copies: copies.unwrap_or_default(),
            }),
        }
    }
}

impl Checkout {
    /// The unit whose own file lies in `dir`.
    pub fn declared_unit(&self, dir: &str) -> Option<DeclaredUnit> {
        self.units_declared_in(dir).find(|unit| unit.generation.is_none())
    }

    /// The units of the stack file in `dir`.
    pub fn generated_units(&self, dir: &str) -> Vec<(DeclaredUnit, Generation)> {
        let with_generation = |unit: DeclaredUnit| Some((unit.clone(), unit.generation?));
        self.units_declared_in(dir).filter_map(with_generation).collect()
    }

    fn units_declared_in(&self, dir: &str) -> impl Iterator<Item = DeclaredUnit> {
        let calls = self.directories.get(dir).map(Directory::unit_calls).unwrap_or_default();
        calls.into_iter().map(move |call| DeclaredUnit::read(&call, dir))
    }

    /// A problem for each BUILD file that may declare a unit, but does not tell its source and engine.
    pub fn unreadable_units(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (dir, directory) in &self.directories {
            if let Some((name, text)) = &directory.build_file
                && let Some(problem) = directory.unit_problem(text)
            {
                problems.push(problem.at(Place { file: path::child(dir, name), line: 1 }));
            }
        }
        problems
    }

    /// The engine of the unit or the module in `dir`, if it holds either.
    pub fn engine_of_hub(&self, dir: &str, default: Engine) -> Option<Engine> {
        self.declared_unit(dir).map(|unit| unit.engine).or_else(|| self.engine_of(dir, default))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(build_file: &str) -> Checkout {
        let top = tempfile::tempdir().unwrap();
        fs_err::write(top.path().join(UNIT_FILE), "").unwrap();
        fs_err::write(top.path().join("BUILD.bazel"), build_file).unwrap();
        Checkout::scan(top.path(), &[String::new()])
    }

    #[test]
    fn a_unit_is_read_however_its_call_is_laid_out() {
        let checkout = scan("terragrunt_binary(engine='tofu',  # source = 'a'\r\n source='../b')");
        let unit = checkout.declared_unit("").unwrap();
        assert!(unit.engine == Engine::Tofu && unit.source == "../b");
        assert!(checkout.unreadable_units().is_empty());
        assert!(scan("'\'\'\nterragrunt_binary()\n'\'\'").declared_unit("").is_none());
    }

    #[test]
    fn a_macro_that_stands_for_the_rule_declares_a_unit() {
        let checkout =
            scan("# gazelle:map_kind terragrunt_binary unit //:unit.bzl\nunit(source = '../b')");
        assert_eq!(checkout.declared_unit("").unwrap().source, "../b");
    }

    #[test]
    fn a_source_that_is_computed_is_reported() {
        let problems = scan("terragrunt_binary(source = BASE + '/b')").unreadable_units();
        assert!(problems[0].to_string().contains("the unit's source cannot be read"));
    }

    #[test]
    fn a_build_file_that_does_not_parse_is_reported() {
        let problems = scan("terragrunt_binary(source = '../b'").unreadable_units();
        assert!(problems[0].to_string().starts_with("BUILD.bazel:1: the unit is left out"));
    }
}
