//! The Terragrunt units that BUILD files declare. The extension must not ask Terragrunt, which may run
//! commands and need credentials, so it takes a unit's source from the text of its target.

use crate::{Checkout, starlark};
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

    /// The engine of the unit or the module in `dir`, if it holds either.
    pub fn engine_of_hub(&self, dir: &str, default: Engine) -> Option<Engine> {
        self.declared_unit(dir).map(|unit| unit.engine).or_else(|| self.engine_of(dir, default))
    }
}
