//! The Terragrunt units that BUILD files declare. The extension must not ask Terragrunt, which may run
//! commands and need credentials, so it takes a unit's source from the text of its target.

use crate::Checkout;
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
        let (_, text) = directory.build_file.as_ref()?;
        let (_, call) = text.split_once(&format!("\n{UNIT_RULE}("))?;
        let call = call.split("\n)").next()?;
        let argument = |name: &str| {
            let lines = call.lines().filter(|line| !line.trim_start().starts_with('#'));
            let mut values = lines.filter_map(|line| line.split_once(&format!(" {name} = ")));
            let (_, value) = values.next()?;
            let quote = value.chars().next().filter(|first| ['"', '\''].contains(first))?;
            value.split(quote).nth(1)
        };
        Some(DeclaredUnit {
            engine: argument("engine").and_then(Engine::named).unwrap_or(Engine::Terraform),
            source: argument("source").unwrap_or("").to_owned(),
        })
    }

    /// The engine of the unit or the module in `dir`, if it holds either.
    pub fn engine_of_hub(&self, dir: &str, default: Engine) -> Option<Engine> {
        self.declared_unit(dir).map(|unit| unit.engine).or_else(|| self.engine_of(dir, default))
    }
}
