//! Which providers a module requires, declared or implied.

use crate::{
    Expr, Scope, Value,
    syntax::{Block, Body},
};
use hcl::edit::{
    expr::Expression,
    visit::{self, Visit},
};
use std::collections::BTreeMap;
use tf_address::{ProviderAddress, ProviderConstraint};
use tf_base::{Place, Problem, Result};
use tf_protocol::{Engine, Requirement};

const BUILT_IN: &str = "terraform.io/builtin/terraform";

/// The entries of `required_providers`, by local name.
#[derive(Default)]
pub(crate) struct DeclaredProviders(BTreeMap<String, Declaration>);

struct Declaration {
    /// Absent if the `source` depends on variables or locals.
    address: Option<ProviderAddress>,
    constraint: Option<ProviderConstraint>,
    aliases: Vec<String>,
    entry: Expr,
    /// Whether the `source` or the `version` depends on variables or locals, as Terraform 1.17 allows.
    is_variable: bool,
}

impl DeclaredProviders {
    pub fn read(engine: Engine, body: &Body, problems: &mut Vec<Problem>) -> Self {
        // A later entry, which can only be an override file's, replaces the whole of an earlier one.
        let entries: BTreeMap<_, _> = body
            .blocks_of("terraform")
            .flat_map(|block| block.body.blocks_of("required_providers"))
            .flat_map(|block| &block.body.attributes)
            .collect();
        let mut declared = BTreeMap::new();
        for (name, entry) in entries {
            match Declaration::read(engine, name, entry, None) {
                Ok(declaration) => drop(declared.insert(name.clone(), declaration)),
                Err(problem) => problems.push(problem.at(entry.place())),
            }
        }
        Self(declared)
    }

    /// The declared aliases that no `provider` block of the module configures.
    pub fn configuration_aliases(&self, body: &Body) -> Vec<(String, String)> {
        let is_configured = |name: &str, alias: &str| {
            let mut blocks = body.blocks_of("provider").filter(|block| block.label() == name);
            blocks.any(|block| block.get("alias").and_then(Expr::plain_string) == Some(alias))
        };
        let pairs = self
            .0
            .iter()
            .flat_map(|(name, entry)| entry.aliases.iter().map(move |alias| (name, alias)));
        pairs
            .filter(|(name, alias)| !is_configured(name, alias))
            .map(|(name, alias)| (name.clone(), alias.clone()))
            .collect()
    }

    /// Every declaration and constraint, and the first use of each provider that has neither.
    pub fn requirements(
        &self,
        engine: Engine,
        body: &Body,
        problems: &mut Vec<Problem>,
    ) -> Vec<Requirement> {
        let mut found = Vec::from_iter(self.0.values().filter_map(Declaration::requirement));
        let mut seen = Vec::new();
        let nested = body.blocks_of("check").flat_map(|check| check.body.blocks_of("data"));
        for block in body.blocks.iter().chain(nested) {
            let Some(name) = local_name(engine, body, block) else { continue };
            let version = block.get("version").filter(|_| block.kind == "provider");
            if version.is_none() && (self.0.contains_key(&name) || seen.contains(&name)) {
                continue;
            }
            match self.require(engine, &name, version, block.place()) {
                Ok(requirement) => found.extend(requirement),
                Err(problem) => problems.push(problem),
            }
            seen.push(name);
        }
        found
    }

    /// What the entries that depend on variables or locals require, in one call of the module.
    pub fn variable_requirements(&self, engine: Engine, scope: &Scope) -> Vec<Result<Requirement>> {
        let evaluate = |(name, declared): (&String, &Declaration)| {
            let evaluated = Declaration::read(engine, name, &declared.entry, Some(scope));
            let explain = |problem: Problem| {
                problem.at(declared.entry.place()).reword(|why| {
                    format!("provider {name:?} must be known before the engine runs, but {why}")
                })
            };
            evaluated.map(|evaluated| evaluated.requirement()).map_err(explain).transpose()
        };
        self.0.iter().filter(|(_, declared)| declared.is_variable).filter_map(evaluate).collect()
    }

    /// The provider that has this local name, unless that depends on variables.
    pub fn address(&self, engine: Engine, name: &str) -> Option<ProviderAddress> {
        match self.0.get(name) {
            Some(declared) => declared.address.clone(),
            None => implied(engine, name).ok(),
        }
    }

    /// What a use of the local name `name` requires: nothing if the provider is built in, or if
    /// only [`Self::variable_requirements`] can tell which it is.
    pub fn require(
        &self,
        engine: Engine,
        name: &str,
        version: Option<&Expr>,
        place: Place,
    ) -> Result<Option<Requirement>, Problem> {
        let address = match self.0.get(name) {
            Some(Declaration { address: Some(address), .. }) => address.clone(),
            Some(_) => return Ok(None),
            None => implied(engine, name).map_err(|problem| problem.at(place.clone()))?,
        };
        let constraint = version.map(|version| {
            Scope::constant(version)
                .and_then(constraint)
                .map_err(|problem| problem.at(version.place()))
        });
        let constraint = constraint.transpose()?.flatten();
        if address.is_built_in() {
            return Ok(None);
        }
        Ok(Some(Requirement { address, constraint, place }))
    }
}

impl Declaration {
    /// Without a `scope`, it leaves out the fields that need one.
    fn read(engine: Engine, name: &str, entry: &Expr, scope: Option<&Scope>) -> Result<Self> {
        let mut fields = BTreeMap::new();
        match entry.parse(true)? {
            Expression::Object(object) => {
                for (key, value) in object {
                    fields.insert(Scope::constant_key(&key)?, value.into_expr());
                }
            }
            version => drop(fields.insert("version".to_owned(), version)),
        }
        let must_wait = |name| scope.is_none() && fields.get(name).is_some_and(has_reference);
        let field = |name| {
            let written = fields.get(name).filter(|_| !must_wait(name));
            let evaluate = |written| match scope {
                Some(scope) => scope.evaluate_parsed(written),
                None => Scope::constant_parsed(written),
            };
            written.map(evaluate).transpose()
        };
        let address = match field("source")? {
            Some(Value::String(source)) => {
                Some(ProviderAddress::parse(&source, engine.registry()).map_err(with_remedy)?)
            }
            Some(_) => {
                return Err(with_remedy(Problem::new("a provider's source must be a string")));
            }
            None if must_wait("source") => None,
            None => Some(implied(engine, name)?),
        };
        let aliases = fields.get("configuration_aliases").and_then(Expression::as_array);
        let aliases = aliases.into_iter().flatten().filter_map(|alias| {
            let mut alias = alias.clone();
            hcl::edit::Decorate::decor_mut(&mut alias).clear();
            Expr::from_text(entry.place(), &alias.to_string()).reference().into_iter().nth(1)
        });
        let constraint = field("version")?.map(constraint).transpose()?.flatten();
        let is_variable = must_wait("source") || must_wait("version");
        Ok(Self {
            address,
            constraint,
            aliases: aliases.collect(),
            entry: entry.clone(),
            is_variable,
        })
    }

    fn requirement(&self) -> Option<Requirement> {
        let address = self.address.clone().filter(|address| !address.is_built_in())?;
        Some(Requirement {
            address,
            constraint: self.constraint.clone(),
            place: self.entry.place(),
        })
    }
}

/// Whether it refers to anything, or calls a function, which may read a file.
fn has_reference(expression: &Expression) -> bool {
    struct Search(bool);

    impl Visit for Search {
        fn visit_expr(&mut self, node: &Expression) {
            self.0 |= node.is_variable() || node.is_func_call();
            visit::visit_expr(self, node);
        }
    }

    let mut search = Search(false);
    search.visit_expr(expression);
    search.0
}

/// The local name of the provider that a block uses.
fn local_name(engine: Engine, body: &Body, block: &Block) -> Option<String> {
    let kind = match block.kind.as_str() {
        "provider" => return Some(block.label().to_owned()),
        "resource" | "data" | "ephemeral" | "action" => block.label().to_owned(),
        "import" => {
            let to = block.get("to")?.reference();
            let has_own_block =
                to[0] == "module" || body.blocks_of("resource").any(|other| other.labels == to);
            if has_own_block && !engine.dialect().import_always_requires_provider {
                return None;
            }
            to.into_iter().nth_back(1)?
        }
        _ => return None,
    };
    match block.get("provider") {
        Some(provider) => provider.reference().into_iter().next(),
        None => kind.split('_').next().map(str::to_lowercase),
    }
}

fn implied(engine: Engine, name: &str) -> Result<ProviderAddress, Problem> {
    let source = if name == "terraform" { BUILT_IN } else { name };
    ProviderAddress::parse(source, engine.registry()).map_err(with_remedy)
}

fn constraint(value: Value) -> Result<Option<ProviderConstraint>> {
    let text = match value {
        Value::Null => return Ok(None),
        Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map(Some).map_err(with_remedy)
}

fn with_remedy(problem: Problem) -> Problem {
    problem.fix("declare it as name = { source = \"namespace/name\", version = \"~> 1.2\" }")
}
