//! The Terragrunt units that BUILD files declare. The extension must not ask Terragrunt, which may run
//! commands and need credentials, so it takes a unit's source from the text of its target.

use crate::{Checkout, starlark};
use tf_address::path;
use tf_base::{Place, Problem};
use tf_protocol::{Engine, names::UNIT_FILE};

pub const UNIT_RULE: &str = "terragrunt_binary";

pub struct DeclaredUnit {
    pub engine: Engine,
    /// Empty if it has none.
    pub source: String,
}

impl Checkout {
    pub fn declared_unit(&self, dir: &str) -> Option<DeclaredUnit> {
        let directory = self.directories.get(dir)?;
        if !directory.files.iter().any(|name| name.starts_with(UNIT_FILE)) {
            return None;
        }
        let call = directory.statements().into_iter().find(|statement| {
            statement.as_call().is_some_and(|(function, _)| function == UNIT_RULE)
        })?;
        let argument = |name: &str| starlark::unquote(&call.argument(name)?);
        let engine = argument("engine").and_then(|name| Engine::named(&name));
        Some(DeclaredUnit {
            engine: engine.unwrap_or(Engine::Terraform),
            source: argument("source").unwrap_or_default(),
        })
    }

    /// A problem for each BUILD file that may declare a unit, but does not parse.
    pub fn unreadable_units(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (dir, directory) in &self.directories {
            if let Some((name, text)) = &directory.build_file
                && text.contains(UNIT_RULE)
                && starlark::split(text, '\n').is_none()
            {
                let problem =
                    Problem::new("the unit is left out, because this file does not parse");
                let place = Place { file: path::child(dir, name), line: 1 };
                problems.push(problem.at(place).fix("close each bracket and each string"));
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
    fn a_build_file_that_does_not_parse_is_reported() {
        let problems = scan("terragrunt_binary(source = '../b'").unreadable_units();
        assert!(problems[0].to_string().starts_with("BUILD.bazel:1: the unit is left out"));
    }
}
