//! The engines' CLI configuration: where registries are, their tokens, and provider mirrors.

use serde_json::Value;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_address::{ProviderAddress, SafeUrl, normalize_host};
use tf_base::{Problem, Result, os};
use tf_config::{DiskTree, Expr, Scope, Tree, syntax};
use tf_protocol::Engine;

/// Has no `Debug`, so that no token can slip into a message.
#[derive(Default)]
pub struct CliConfig {
    services: BTreeMap<String, BTreeMap<String, String>>,
    tokens: BTreeMap<String, String>,
    /// Absent without a `provider_installation` block.
    rules: Option<Vec<Rule>>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

/// A way to install a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Method {
    Direct,
    FilesystemMirror(PathBuf),
    NetworkMirror(SafeUrl),
}

struct Rule {
    method: Method,
    include: Vec<String>,
    exclude: Vec<String>,
}

type Variables = BTreeMap<String, String>;

impl CliConfig {
    /// Relative paths count from the workspace, because a fetch has no directory that the user knows.
    pub fn from_environment(engine: Engine) -> Result<Self, Problem> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::load(engine, &variables.filter(|(_, value)| !value.is_empty()).collect())
    }

    fn load(engine: Engine, variables: &Variables) -> Result<Self, Problem> {
        let mut config = Self::default();
        let workspace =
            PathBuf::from(variables.get("BUILD_WORKSPACE_DIRECTORY").map_or("", String::as_str));
        for path in candidates(engine, variables)?
            .into_iter()
            .map(|path| workspace.join(path))
            .filter(|path| path.is_file())
        {
            let name = path.to_string_lossy();
            let bytes = fs_err::read(&path)?;
            // Here the content decides the syntax, whatever the file is called.
            let is_json = bytes.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{');
            let name = if is_json && !name.ends_with(".json") {
                format!("{name} as .json")
            } else {
                name.into()
            };
            for block in syntax::File::parse(&name, bytes, schema)?.body.blocks {
                config.add(engine, &block).map_err(|problem| problem.at(block.place()))?;
            }
            config.files.push(path);
        }
        for rule in config.rules.iter_mut().flatten() {
            if let Method::FilesystemMirror(dir) = &mut rule.method {
                *dir = workspace.join(&*dir);
            }
        }
        for (name, token) in variables {
            if let Some(host) = name.strip_prefix("TF_TOKEN_") {
                config
                    .tokens
                    .insert(host_key(&host.replace("__", "-").replace('_', ".")), token.clone());
            }
        }
        Ok(config)
    }

    /// The services that a `host` block gives in place of discovery.
    pub fn services(&self, host: &str) -> Option<&BTreeMap<String, String>> {
        self.services.get(&host_key(host))
    }

    pub fn token(&self, host: &str) -> Option<&str> {
        self.tokens.get(&host_key(host)).map(String::as_str)
    }

    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        self.tokens.values().map(String::as_str)
    }

    /// The ways in which this provider may be installed, in order.
    pub fn methods(&self, provider: &ProviderAddress) -> Result<Vec<Method>, Problem> {
        let Some(rules) = &self.rules else { return Ok(vec![Method::Direct]) };
        let address = provider.to_string();
        let matches = |pattern: &String| {
            pattern.split('/').zip(address.split('/')).all(|(a, b)| a == "*" || a == b)
        };
        let applies = |rule: &&Rule| {
            (rule.include.is_empty() || rule.include.iter().any(matches))
                && !rule.exclude.iter().any(matches)
        };
        let methods: Vec<_> =
            rules.iter().filter(applies).map(|rule| rule.method.clone()).collect();
        if methods.is_empty() {
            return Err(Problem::new(format!(
                "provider_installation offers no way to install {provider}"
            ))
            .fix("in the CLI configuration, include it in a mirror or add a direct block"));
        }
        Ok(methods)
    }

    fn add(&mut self, engine: Engine, block: &syntax::Block) -> Result<(), Problem> {
        match block.kind.as_str() {
            "credentials" => {
                self.tokens.insert(host_key(block.label()), setting(block, "token")?);
            }
            "host" => {
                let mut services = BTreeMap::new();
                if let Some(Value::Object(members)) =
                    block.get("services").map(Scope::constant).transpose()?
                {
                    services.extend(
                        members
                            .into_iter()
                            .filter_map(|(id, url)| Some((id, url.as_str()?.to_owned()))),
                    );
                }
                for nested in block.body.blocks_of("services") {
                    for id in nested.body.attributes.keys() {
                        services.insert(id.clone(), setting(nested, id)?);
                    }
                }
                self.services.insert(host_key(block.label()), services);
            }
            "provider_installation" => {
                let rules = block
                    .body
                    .blocks
                    .iter()
                    .filter_map(|block| Rule::read(engine, block).transpose());
                self.rules = Some(rules.collect::<Result<_, _>>()?);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Rule {
    fn read(engine: Engine, block: &syntax::Block) -> Result<Option<Self>, Problem> {
        let method = match block.kind.as_str() {
            "direct" => Method::Direct,
            "filesystem_mirror" => Method::FilesystemMirror(setting(block, "path")?.into()),
            "network_mirror" => Method::NetworkMirror(SafeUrl::new(setting(block, "url")?)),
            _ => return Ok(None),
        };
        let patterns = |list: Option<&Expr>| -> Result<Vec<String>, Problem> {
            let list = list.map(Scope::constant).transpose()?.unwrap_or_default();
            let patterns = list
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(str::to_lowercase);
            let with_host = |pattern: String| match pattern.split('/').count() {
                3 => pattern,
                _ => format!("{}/{pattern}", engine.registry()),
            };
            Ok(patterns.map(with_host).collect())
        };
        Ok(Some(Self {
            method,
            include: patterns(block.get("include"))?,
            exclude: patterns(block.get("exclude"))?,
        }))
    }
}

fn setting(block: &syntax::Block, name: &str) -> Result<String, Problem> {
    match block.get(name).map(Scope::constant).transpose()? {
        Some(Value::String(text)) => Ok(text),
        _ => Err(Problem::new(format!("this {} block has no {name}", block.kind))
            .at(block.place())
            .fix(format!("add {name} = \"...\""))),
    }
}

/// A host may be written in any case, and in Unicode or Punycode.
fn host_key(host: &str) -> String {
    let host = normalize_host(host).unwrap_or_else(|_| host.to_owned());
    url::Host::parse(&host).map_or(host, |ascii| ascii.to_string())
}

/// The files that the engine would read, weakest first.
fn candidates(engine: Engine, variables: &Variables) -> Result<Vec<PathBuf>> {
    let path = |name| variables.get(name).map(PathBuf::from);
    if let Some(only) = path("TF_CLI_CONFIG_FILE").or_else(|| path("TERRAFORM_CONFIG")) {
        return Ok(vec![only]);
    }
    let dialect = engine.dialect();
    let own_files = dialect.cli_config_files.iter();
    let (home, directory, names): (_, _, Vec<_>) = match os::FAMILY {
        os::Family::Unix => {
            (path("HOME"), ".terraform.d", own_files.map(|names| names.0).collect())
        }
        os::Family::Windows => {
            (path("APPDATA"), "terraform.d", own_files.map(|names| names.1).collect())
        }
    };
    let Some(home) = home else { return Ok(Vec::new()) };
    let mut files: Vec<_> = names.iter().map(|name| home.join(name)).collect();
    let mut directories = vec![home.join(directory)];
    if let (Some((directory, name)), Some(base)) = (dialect.xdg_config, path("XDG_CONFIG_HOME")) {
        files.push(base.join(directory).join(name));
        directories.push(base.join(directory));
    }
    // Of each list, only the first that exists counts.
    let mut found = Vec::from_iter(files.into_iter().find(|file| file.is_file()));
    if let Some(directory) = directories.iter().find(|directory| directory.is_dir()) {
        found.extend(fragments(directory)?);
    }
    Ok(found)
}

fn fragments(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut names = DiskTree(directory.to_owned()).list("")?;
    names.retain(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json"));
    names.sort();
    Ok(names.iter().map(|name| directory.join(name)).collect())
}

fn schema(parent: &str, key: &str) -> Option<usize> {
    match (parent, key) {
        ("", "credentials" | "host") => Some(1),
        ("", "provider_installation") | ("provider_installation", _) => Some(0),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(engine: Engine, files: &[(&str, &str)], variables: &[(&str, &str)]) -> CliConfig {
        let home = tempfile::tempdir().unwrap();
        fs_err::create_dir(home.path().join(".terraform.d")).unwrap();
        for (name, text) in files {
            fs_err::write(home.path().join(name), text).unwrap();
        }
        let variables = variables.iter().chain(&[("HOME", "~")]);
        let expand = |value: &str| value.replace('~', &home.path().to_string_lossy());
        CliConfig::load(
            engine,
            &variables.map(|(name, value)| (name.to_string(), expand(value))).collect(),
        )
        .unwrap()
    }

    #[test]
    fn tokens_come_from_the_engines_own_sources() {
        let files = [
            (
                ".terraformrc",
                "credentials \"A.test\" { token = \"rc\" }\r\ncredentials \"my-b.test\" { token = \"rc\" }",
            ),
            (".tofurc", "credentials \"a.test\" { token = \"tofu\" }"),
            (
                ".terraform.d/credentials.tfrc.json",
                "\u{feff}{\"credentials\": {\"café.test\": {\"token\": \"json\"}}}",
            ),
        ];
        let config = load(Engine::Terraform, &files, &[("TF_TOKEN_MY__b_test", "env")]);
        let hosts = ["a.test", "my-b.test", "xn--caf-dma.test", "other.test"];
        assert_eq!(
            hosts.map(|host| config.token(host)),
            [Some("rc"), Some("env"), Some("json"), None]
        );
        assert_eq!(load(Engine::Tofu, &files, &[]).token("a.test"), Some("tofu"));

        let named = load(Engine::Terraform, &files, &[("TF_CLI_CONFIG_FILE", "~/.tofurc")]);
        assert_eq!([named.token("a.test"), named.token("café.test")], [Some("tofu"), None]);
    }

    #[test]
    fn mirrors_apply_by_their_patterns() {
        let text = r#"provider_installation {
            dev_overrides { "a/b" = "/x" }
            filesystem_mirror {
              path    = "/mirror"
              include = ["acme/*"]
            }
            direct { exclude = ["registry.terraform.io/acme/*", "h.test/*/*"] }
        }"#;
        let config = load(Engine::Terraform, &[(".terraformrc", text)], &[]);
        let methods = |source| {
            config.methods(&ProviderAddress::parse(source, "registry.terraform.io").unwrap())
        };
        assert_eq!(methods("acme/x").unwrap(), [Method::FilesystemMirror("/mirror".into())]);
        assert_eq!(methods("null").unwrap(), [Method::Direct]);
        assert!(methods("h.test/a/b").unwrap_err().text().contains("no way to install h.test/a/b"));
    }
}
