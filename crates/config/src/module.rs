use crate::{
    Attributes, Expr, Scope, Tree, file_names,
    files::Home,
    providers::DeclaredProviders,
    syntax::{self, Block, Body, File, Source},
};
use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_address::{ProviderAddress, path};
use tf_base::{Place, Problem, Result};
use tf_protocol::{Engine, Requirement};

/// The data sources that read another root's state.
pub const STATE_READERS: [&str; 2] = ["terraform_remote_state", "tfe_outputs"];

/// What we need to know of one directory of configuration.
#[derive(Default)]
pub struct Module {
    /// The names of the files that the engine loads.
    pub files: Vec<String>,
    pub calls: Vec<Call>,
    /// Each resource and call as state names it, such as `aws_vpc.main` or `module.db`. Also the names
    /// that `moved` blocks say they have had.
    pub names_in_state: BTreeSet<String>,
    /// The resources that its `import` blocks name, without any keys.
    pub import_targets: BTreeSet<String>,
    pub requirements: Vec<Requirement>,
    pub backend: Option<BackendBlock>,
    /// Each variable's arguments.
    pub variables: BTreeMap<String, Attributes>,
    /// Where each variable is declared.
    pub variable_places: BTreeMap<String, Place>,
    /// Each output's arguments.
    pub outputs: BTreeMap<String, Attributes>,
    /// Pairs of a provider's local name and an alias that the caller has to configure.
    pub configuration_aliases: Vec<(String, String)>,
    /// What could not be read. The other fields hold the rest.
    pub problems: Vec<Problem>,
    /// Whether a block is of a kind that we do not know, and so may be a mistyped call.
    pub has_unknown_blocks: bool,
    /// Whether it configures a provider, as a module that is deployed does.
    pub has_provider_blocks: bool,
    /// Each `required_version`.
    pub required_versions: Vec<Expr>,
    pub(crate) engine: Option<Engine>,
    pub(crate) home: Option<Home>,
    pub(crate) locals: Attributes,
    /// Every expression in a `terraform` block.
    settings: Vec<Expr>,
    /// Whether it has OpenTofu's `encryption` block.
    pub has_encryption: bool,
    /// Whether it mentions `path.cwd` or `abspath`.
    pub uses_absolute_path: bool,
    /// Whether it mentions `terraform.workspace`.
    pub uses_workspace: bool,
    /// Whether it mentions the `local-exec` provisioner.
    pub runs_commands: bool,
    /// Whether it mentions a feature with which one of the usual providers starts a program.
    pub runs_commands_in_plans: bool,
    /// Calls of functions that read files, and strings with `../` that are no module's source.
    pub(crate) path_uses: Vec<Expr>,
    /// Calls of functions that make an absolute path, or may take a name out of one.
    pub(crate) path_calls: Vec<Expr>,
    pub(crate) archives: Vec<Archive>,
    /// The `filename` of each `local_file` and `local_sensitive_file` resource.
    pub(crate) written_files: Vec<Expr>,
    pub(crate) declared: DeclaredProviders,
    pub(crate) state_readers: Vec<Block>,
    /// The arguments of the default `tfe` provider.
    pub(crate) tfe_provider: Option<Attributes>,
    /// The text of each file that could be read, with whether it is an override.
    pub(crate) sources: Vec<(Rc<Source>, bool)>,
    whole_body: OnceCell<Body>,
}

/// An `archive_file` that packs a directory.
pub(crate) struct Archive {
    pub source_dir: Expr,
    /// Whether it may leave out the directories that are links.
    pub may_skip_links: bool,
    pub excludes: Option<Expr>,
}

/// A module's `provider` blocks for one provider.
#[derive(Default)]
pub struct Configurations {
    pub count: usize,
    pub has_default: bool,
    /// How many have an alias that no other block seems to name.
    pub unnamed: usize,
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
    /// Blocks such as `workspaces`, by their kind.
    pub nested: BTreeMap<String, Attributes>,
}

impl Module {
    pub(crate) fn read(engine: Engine, tree: &dyn Tree, dir: &str) -> Self {
        let home = tree.files().map(|files| Home { files, dir: dir.to_owned() });
        let mut module = Self { engine: Some(engine), home, ..Self::default() };
        let names = tree.list(dir).unwrap_or_else(|why| {
            module.problems.push(why.into());
            Vec::new()
        });
        let mut names = file_names::configuration(engine, &names);
        names.sort_by_key(|name| file_names::is_override(name));

        let mut body = Body::default();
        for name in names {
            module.files.push(name.to_owned());
            match File::read(tree, &path::child(dir, name), schema) {
                Ok(file) => {
                    module.note_required_versions(&file.body, file_names::is_override(name));
                    module.has_provider_blocks |= file.body.blocks_of("provider").next().is_some();
                    module.sources.push((file.source, file_names::is_override(name)));
                    module.path_uses.extend(file.path_uses);
                    module.path_calls.extend(file.path_calls);
                    module.runs_commands_in_plans |= file.runs_commands_in_plans;
                    module.uses_absolute_path |= file.uses_absolute_path;
                    module.runs_commands |= file.runs_commands;
                    module.uses_workspace |= file.uses_workspace;
                    Self::add(&mut body, file.body, file_names::is_override(name));
                }
                Err(problem) => module.problems.push(problem),
            }
        }
        module.declared = DeclaredProviders::read(engine, &body, &mut module.problems);
        module.requirements = module.declared.requirements(engine, &body, &mut module.problems);
        module.configuration_aliases = module.declared.configuration_aliases(&body);
        module.describe(body);
        let sources: BTreeSet<_> = module.calls.iter().map(|call| call.source.text()).collect();
        module.path_uses.retain(|expr| !sources.contains(expr.text()));
        module
    }

    /// Every block with all of its attributes. Few callers need these, so they are read on demand.
    pub fn whole_body(&self) -> &Body {
        self.whole_body.get_or_init(|| {
            let mut body = Body::default();
            for (source, is_override) in &self.sources {
                // Each has been read once without a problem.
                let file = syntax::whole_body(source, schema).unwrap_or_default();
                Self::add(&mut body, file, *is_override);
            }
            body
        })
    }

    /// Its `provider` blocks for this provider. `None` if their number cannot be told, as with `for_each`.
    pub fn configurations_of(&self, provider: &ProviderAddress) -> Option<Configurations> {
        let (body, mut found) = (self.whole_body(), Configurations::default());
        let others = body.blocks.iter().filter(|block| block.kind != "provider");
        let expressions = Vec::from_iter(others.flat_map(|block| block.body.expressions()));
        for block in body.blocks_of("provider") {
            if self.declared.address(self.engine?, block.label())? != *provider {
                continue;
            }
            if block.get("for_each").is_some() {
                return None;
            }
            found.count += 1;
            let Some(alias) = block.get("alias") else {
                found.has_default = true;
                continue;
            };
            let reference = format!("{}.{}", block.label(), alias.plain_string().unwrap_or(""));
            if !expressions.iter().any(|expr| expr.text().contains(&reference)) {
                found.unnamed += 1;
            }
        }
        Some(found)
    }

    pub fn reads_state(&self) -> bool {
        !self.state_readers.is_empty()
    }

    pub fn names_paths(&self) -> bool {
        !self.path_uses.is_empty() || !self.archives.is_empty()
    }

    /// The variables that are declared with `<flag> = true`.
    pub fn variables_with(&self, flag: &str) -> BTreeSet<String> {
        declared_with(&self.variables, &[flag])
    }

    /// The variables that have a default.
    pub fn optional_variables(&self) -> BTreeSet<String> {
        let optional =
            self.variables.iter().filter(|(_, arguments)| arguments.contains_key("default"));
        optional.map(|(name, _)| name.clone()).collect()
    }

    /// The variables whose values the engine hides.
    pub fn sensitive_variables(&self) -> BTreeSet<String> {
        declared_with(&self.variables, &["sensitive", "ephemeral"])
    }

    pub fn sensitive_outputs(&self) -> BTreeSet<String> {
        declared_with(&self.outputs, &["sensitive", "ephemeral"])
    }

    /// The variables that an engine needs to reach state at all: OpenTofu for the backend and for
    /// encryption, and Terraform if they are `const`.
    pub fn early_variables(&self) -> BTreeSet<String> {
        let mut variables = self.variables_with("const");
        variables.extend(self.settings.iter().flat_map(|expr| self.variables_behind(expr)));
        variables
    }

    /// The variables that an expression mentions, itself or through locals. Only text is searched,
    /// so this works for what cannot be evaluated too.
    pub fn variables_behind(&self, expr: &Expr) -> BTreeSet<String> {
        let (mut variables, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![expr]);
        while let Some(expr) = pending.pop() {
            let is_separator = |c: char| !c.is_alphanumeric() && !"_-.".contains(c);
            for word in expr.text().split(is_separator) {
                match word.split('.').collect::<Vec<_>>()[..] {
                    ["var", name, ..] => drop(variables.insert(name.to_owned())),
                    ["local", name, ..] if seen.insert(name) => {
                        pending.extend(self.locals.get(name))
                    }
                    _ => {}
                }
            }
        }
        variables
    }

    fn note_required_versions(&mut self, file: &Body, is_override: bool) {
        let settings = file.blocks_of("terraform");
        let found: Vec<_> = settings.filter_map(|block| block.get("required_version")).collect();
        if is_override && !found.is_empty() {
            self.required_versions.clear();
        }
        self.required_versions.extend(found.into_iter().cloned());
    }

    fn add(body: &mut Body, file: Body, is_override: bool) {
        body.blocks.reserve(file.blocks.len());
        for block in file.blocks {
            // `locals` and `terraform` merge by entry, which reading them in order already does.
            let overridden = |base: &&mut Block| {
                let alias = |block: &Block| block.get("alias").map(|alias| alias.reference());
                !block.labels.is_empty()
                    && (&base.kind, &base.labels) == (&block.kind, &block.labels)
                    && (block.kind != "provider" || alias(base) == alias(&block))
            };
            let base = if is_override { body.blocks.iter_mut().find(overridden) } else { None };
            match base {
                Some(base) => {
                    let Body { attributes, blocks } = block.body;
                    base.body.attributes.extend(attributes);
                    base.body.blocks.retain(|old| {
                        blocks.iter().all(|new| new.kind != old.kind || new.labels != old.labels)
                    });
                    base.body.blocks.extend(blocks);
                }
                None => body.blocks.push(block),
            }
        }
    }

    fn describe(&mut self, body: Body) {
        for block in body.blocks {
            self.names_in_state.extend(name_in_state(&block));
            match block.kind.as_str() {
                "locals" => self.locals.extend(block.body.attributes),
                "variable" => {
                    self.variable_places.insert(block.label().to_owned(), block.place());
                    self.variables.insert(block.label().to_owned(), block.body.attributes);
                }
                "output" => {
                    self.outputs.insert(block.label().to_owned(), block.body.attributes);
                }
                "terraform" => {
                    self.backend = BackendBlock::find(&block.body).or(self.backend.take());
                    self.settings.extend(block.body.expressions());
                    self.has_encryption |= block.get("encryption").is_some()
                        || block.body.blocks_of("encryption").next().is_some();
                }
                "module" => match Call::read(block.label(), &block, &self.calls) {
                    Ok(call) => self.calls.push(call),
                    Err(problem) => self.problems.push(problem),
                },
                "data" if STATE_READERS.contains(&block.label()) => self.state_readers.push(block),
                "provider" if block.label() == "tfe" && block.get("alias").is_none() => {
                    self.tfe_provider = Some(block.body.attributes);
                }
                "check" => {
                    let readers = block
                        .body
                        .blocks_of("data")
                        .filter(|data| STATE_READERS.contains(&data.label()));
                    self.state_readers.extend(readers.cloned());
                }
                "resource" | "data" if block.label() == "archive_file" => {
                    if let Some(source_dir) = block.get("source_dir").cloned() {
                        let skips = block.get("exclude_symlink_directories");
                        let may_skip_links = skips.is_some_and(|skips| skips.text() != "false");
                        let excludes = block.get("excludes").cloned();
                        self.archives.push(Archive { source_dir, may_skip_links, excludes });
                    }
                }
                "resource" if matches!(block.label(), "local_file" | "local_sensitive_file") => {
                    self.written_files.extend(block.get("filename").cloned());
                }
                "import" => {
                    self.import_targets.extend(block.get("to").map(|to| to.reference().join(".")));
                }
                "resource" | "data" | "ephemeral" | "action" | "provider" | "moved" | "removed"
                | "language" => {}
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
            nested: (block.body.blocks.iter())
                .map(|nested| (nested.kind.clone(), nested.body.attributes.clone()))
                .collect(),
        })
    }
}

fn name_in_state(block: &Block) -> Option<String> {
    match block.kind.as_str() {
        "resource" => Some(block.labels.join(".")),
        "module" => Some(format!("module.{}", block.label())),
        "moved" => Some(block.get("from")?.reference().get(..2)?.join(".")),
        _ => None,
    }
}

fn declared_with(declarations: &BTreeMap<String, Attributes>, flags: &[&str]) -> BTreeSet<String> {
    // The engines also take "1" for true. A value that is not known to be false may hide a secret.
    let is_true = |flag| {
        !Scope::constant(flag).is_ok_and(|value| {
            value == false || value == "false" || value == "0" || value.is_null()
        })
    };
    let found = declarations
        .iter()
        .filter(|(_, arguments)| flags.iter().filter_map(|name| arguments.get(*name)).any(is_true));
    found.map(|(name, _)| name.clone()).collect()
}

pub(crate) fn schema(parent: &str, key: &str) -> Option<usize> {
    match (parent, key) {
        ("", "resource" | "data" | "ephemeral" | "action") | ("check", "data") => Some(2),
        ("", "module" | "provider" | "variable" | "output" | "check")
        | ("terraform", "backend") => Some(1),
        ("", "locals" | "terraform" | "import" | "moved")
        | ("terraform", "required_providers" | "cloud") => Some(0),
        _ => None,
    }
}
