//! The Terragrunt units that BUILD files declare. The extension must not ask Terragrunt, which may run
//! commands and need credentials, so it takes a unit's source from the text of its target.

use crate::{
    Checkout, Directory,
    starlark::{self, Piece},
};
use tf_address::path;
use tf_base::{Place, Problem, problem};
use tf_protocol::{Engine, names::UNIT_FILE};

pub const UNIT_RULE: &str = "terragrunt_binary";

pub struct DeclaredUnit {
    pub engine: Engine,
    /// Empty if it has none.
    pub source: String,
}

impl Directory {
    fn unit_call(&self) -> Option<Piece> {
        if !self.files.iter().any(|name| name.starts_with(UNIT_FILE)) {
            return None;
        }
        let functions = [UNIT_RULE, self.directives.function_for(UNIT_RULE)];
        self.statements().into_iter().find(|statement| {
            statement.as_call().is_some_and(|(function, _)| functions.contains(&function))
        })
    }

    /// Why it is unknown what the unit here needs, if that is so.
    fn unit_problem(&self, text: &str) -> Option<Problem> {
        if text.contains(self.directives.function_for(UNIT_RULE))
            && starlark::split(text, '\n').is_none()
        {
            let problem = Problem::new("the unit is left out, because this file does not parse");
            return Some(problem.fix("close each bracket and each string"));
        }
        let call = self.unit_call()?;
        let name = ["source", "engine"].into_iter().find(|name| {
            call.argument(name).is_some_and(|code| starlark::unquote(&code).is_none())
        })?;
        Some(problem!("the unit's {name} cannot be read").fix("write it as a plain string"))
    }
}

impl Checkout {
    pub fn declared_unit(&self, dir: &str) -> Option<DeclaredUnit> {
        let call = self.directories.get(dir)?.unit_call()?;
        let argument = |name: &str| starlark::unquote(&call.argument(name)?);
        let engine = argument("engine").and_then(|name| Engine::named(&name));
        Some(DeclaredUnit {
            engine: engine.unwrap_or(Engine::Terraform),
            source: argument("source").unwrap_or_default(),
        })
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
