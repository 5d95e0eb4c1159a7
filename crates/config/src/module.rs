use crate::{
    Attributes, Expr, Tree, files,
    providers::Declared,
    syntax::{Block, Body, File},
};
use std::collections::BTreeMap;
use tf_address::path;
use tf_manifest::{Engine, Place, Problem, Requirement};

/// What we need to know of one directory of configuration.
#[derive(Default)]
pub struct Module {
    /// The names of the files that the engine loads.
    pub files: Vec<String>,
    pub calls: Vec<Call>,
    pub requirements: Vec<Requirement>,
    pub backend: Option<BackendBlock>,
    /// Each variable's arguments.
    pub variables: BTreeMap<String, Attributes>,
    /// Pairs of a provider's local name and an alias that the caller has to configure.
    pub configuration_aliases: Vec<(String, String)>,
    /// What could not be read. The other fields hold the rest.
    pub problems: Vec<Problem>,
    /// Whether a block is of a kind that we do not know, and so may be a mistyped call.
    pub has_unknown_blocks: bool,
    pub(crate) locals: Attributes,
    pub(crate) path_uses: Vec<Expr>,
    pub(crate) declared: Declared,
}

/// A `module` block.
#[derive(Clone)]
pub struct Call {
    pub name: String,
    pub source: Expr,
    pub version: Option<Expr>,
    pub arguments: Attributes,
}

/// A `backend` block, or a `cloud` block under the kind `cloud`.
pub struct BackendBlock {
    pub kind: String,
    pub place: Place,
    pub settings: Attributes,
}

impl Module {
    pub fn load(engine: Engine, tree: &dyn Tree, dir: &str) -> Self {
        let mut module = Self::default();
        let names = tree.list(dir).unwrap_or_else(|why| {
            module.problems.push(Problem::new(why));
            Vec::new()
        });
        let mut names = files::configuration(engine, &names);
        names.sort_by_key(|name| files::is_override(name));

        let mut body = Body::default();
        for name in names {
            module.files.push(name.to_owned());
            match File::read(tree, &path::child(dir, name), schema) {
                Ok(file) => {
                    module.path_uses.extend(file.path_uses);
                    Self::add(&mut body, file.body, files::is_override(name));
                }
                Err(problem) => module.problems.push(problem),
            }
        }
        module.declared = Declared::read(engine, &body, &mut module.problems);
        module.requirements = module.declared.requirements(engine, &body, &mut module.problems);
        module.configuration_aliases = module.declared.configuration_aliases(&body);
        module.describe(body);
        module
    }

    pub fn reads_files(&self) -> bool {
        self.path_uses.iter().any(|expr| !expr.text().starts_with('"'))
    }

    fn add(body: &mut Body, file: Body, is_override: bool) {
        for block in file.blocks {
            // `locals` and `terraform` merge by entry, which reading them in order already does.
            let overridden = |base: &&mut Block| {
                let alias = |block: &Block| block.get("alias").map(|alias| alias.reference());
                !block.labels.is_empty()
                    && (&base.kind, &base.labels) == (&block.kind, &block.labels)
                    && (block.kind != "provider" || alias(base) == alias(&block))
            };
            match is_override.then(|| body.blocks.iter_mut().find(overridden)).flatten() {
                Some(base) => base.body.attributes.extend(block.body.attributes),
                None => body.blocks.push(block),
            }
        }
    }

    fn describe(&mut self, body: Body) {
        for block in body.blocks {
            match block.kind.as_str() {
                "locals" => self.locals.extend(block.body.attributes),
                "variable" => {
                    drop(self.variables.insert(block.label().to_owned(), block.body.attributes))
                }
                "terraform" => {
                    self.backend = BackendBlock::find(&block.body).or(self.backend.take())
                }
                "module" => match Call::read(block.label(), &block, &self.calls) {
                    Ok(call) => self.calls.push(call),
                    Err(problem) => self.problems.push(problem),
                },
                "resource" | "data" | "ephemeral" | "action" | "provider" | "output" | "check"
                | "import" | "moved" | "removed" => {}
                _ => self.has_unknown_blocks = true,
            }
        }
    }
}

impl Call {
    pub(crate) fn read(name: &str, block: &Block, earlier: &[Self]) -> Result<Self, Problem> {
        let problem =
            |what: &str| Problem::new(format!("module {name:?} {what}")).at(block.place());
        // The name becomes a directory in the stage.
        if name.is_empty()
            || name.contains(|c: char| c.is_ascii() && !c.is_alphanumeric() && !"_-".contains(c))
        {
            return Err(
                problem("has an invalid name").fix("use letters, digits, underscores and dashes")
            );
        }
        if let Some(first) = earlier.iter().find(|call| call.name == name) {
            let what = format!("is also declared at {}", first.source.place());
            return Err(problem(&what).fix("rename one of the two"));
        }
        let mut arguments = block.body.attributes.clone();
        let source = arguments.remove("source");
        let source = source.ok_or_else(|| problem("has no source").fix("add source = \"...\""))?;
        Ok(Self { name: name.to_owned(), source, version: arguments.remove("version"), arguments })
    }
}

impl BackendBlock {
    fn find(settings: &Body) -> Option<Self> {
        let block =
            settings.blocks.iter().rfind(|block| matches!(&*block.kind, "backend" | "cloud"))?;
        let kind = if block.kind == "cloud" { "cloud" } else { block.label() };
        Some(Self {
            kind: kind.to_owned(),
            place: block.place(),
            settings: block.body.attributes.clone(),
        })
    }
}

fn schema(parent: &str, key: &str) -> Option<usize> {
    match (parent, key) {
        ("", "resource" | "data" | "ephemeral" | "action") | ("check", "data") => Some(2),
        ("", "module" | "provider" | "variable" | "check") | ("terraform", "backend") => Some(1),
        ("", "locals" | "terraform" | "import") | ("terraform", "required_providers" | "cloud") => {
            Some(0)
        }
        _ => None,
    }
}
