//! The engines' CLI configuration: where registries are, their tokens, and provider mirrors.
//!
//! A block that cannot be read fails only the lookups that it is about.

mod installation;
mod oci;
mod places;
mod syntax;
mod tokens;

pub use installation::Method;
pub use oci::{OciLogin, OciSettings};

use installation::Rule;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use syntax::{Item, Value};
use tf_address::{ProviderAddress, normalize_host};
use tf_base::{Place, Problem, Result, problem, text};
use tf_protocol::Engine;

/// Has no `Debug`, so that no token can slip into a message.
#[derive(Default)]
pub struct CliConfig {
    services: BTreeMap<String, Result<Services>>,
    /// A `credentials` block may have no token. The helper is then not asked for one.
    tokens: BTreeMap<String, Result<Option<String>>>,
    helper: Option<Result<CredentialsHelper>>,
    /// Absent without a `provider_installation` block.
    rules: Option<Result<Vec<Rule>>>,
    has_dev_overrides: bool,
    oci: OciSettings,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// What could not be read, and is about no one host. Like the engines, we go on without it.
    pub warnings: Vec<Problem>,
}

/// Each service's URL, by an id such as `modules.v1`.
type Services = BTreeMap<String, String>;

type Variables = BTreeMap<String, String>;

/// Where the token for a host comes from.
pub enum Credentials<'a> {
    None,
    Token(&'a str),
    Helper(&'a CredentialsHelper),
}

/// A program that prints a host's token as JSON, given `arguments`, `get` and the host.
pub struct CredentialsHelper {
    pub name: String,
    /// Absent if it is not installed.
    pub program: Option<PathBuf>,
    pub arguments: Vec<String>,
}

/// The blocks that matter to us.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Credentials,
    CredentialsHelper,
    Host,
    OciCredentials,
    OciDefaultCredentials,
    ProviderInstallation,
}

impl Block {
    fn named(key: &str) -> Option<Self> {
        match key.to_ascii_lowercase().as_str() {
            "credentials" => Some(Self::Credentials),
            "credentials_helper" => Some(Self::CredentialsHelper),
            "host" => Some(Self::Host),
            "oci_credentials" => Some(Self::OciCredentials),
            "oci_default_credentials" => Some(Self::OciDefaultCredentials),
            "provider_installation" => Some(Self::ProviderInstallation),
            _ => None,
        }
    }
}

impl CliConfig {
    /// Relative paths count from the workspace, because a fetch has no directory that the user knows.
    pub fn from_environment(engine: Engine) -> Result<Self> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::load(engine, &variables.filter(|(_, value)| !value.is_empty()).collect())
    }

    /// The configuration that an engine would read with these environment variables.
    pub fn load(engine: Engine, variables: &Variables) -> Result<Self> {
        let mut config = Self { oci: OciSettings::ambient(variables), ..Self::default() };
        let workspace =
            Path::new(variables.get("BUILD_WORKSPACE_DIRECTORY").map_or("", String::as_str));
        for path in places::configuration_files(engine, variables)? {
            let path = workspace.join(path);
            if path.is_file() {
                let name = path.to_string_lossy().into_owned();
                File { engine, variables, workspace, name }
                    .add_to(&mut config, &text::decode(&fs_err::read(&path)?));
                config.files.push(path);
            }
        }
        for (name, token) in variables {
            if let Some(host) = name.strip_prefix("TF_TOKEN_") {
                let host = host_key(&host.replace("__", "-").replace('_', "."));
                config.tokens.insert(host, Ok(Some(token.clone())));
            }
        }
        Ok(config)
    }

    /// The services that a `host` block gives in place of discovery.
    pub fn services(&self, host: &str) -> Result<Option<&Services>> {
        self.services.get(&host_key(host)).map(borrow).transpose()
    }

    pub fn credentials(&self, host: &str) -> Result<Credentials<'_>> {
        Ok(match (self.tokens.get(&host_key(host)), &self.helper) {
            (Some(token), _) => {
                borrow(token)?.as_deref().map_or(Credentials::None, Credentials::Token)
            }
            (None, Some(helper)) => Credentials::Helper(borrow(helper)?),
            (None, None) => Credentials::None,
        })
    }

    /// Every token in the files and the environment. It fails if one may have been missed.
    pub fn tokens(&self) -> Result<Vec<&str>> {
        Problem::check(self.warnings.clone())?;
        let tokens = self.tokens.values().map(borrow).collect::<Result<Vec<_>>>()?;
        Ok(tokens.into_iter().filter_map(Option::as_deref).collect())
    }

    /// The ways in which this provider may be installed, in order.
    pub fn methods(&self, provider: &ProviderAddress) -> Result<Vec<Method>> {
        let Some(rules) = &self.rules else { return Ok(vec![Method::Direct]) };
        let fitting = borrow(rules)?.iter().filter(|rule| rule.applies_to(provider));
        fitting.map(|rule| rule.method_for(provider)).collect()
    }

    pub fn oci(&self) -> Result<&OciSettings> {
        match &self.oci.problem {
            Some(problem) => Err(problem.clone()),
            None => Ok(&self.oci),
        }
    }

    /// Whether an engine may start another program than the provider that is installed.
    pub fn may_override_providers(&self) -> bool {
        self.has_dev_overrides || matches!(self.rules, Some(Err(_)))
    }

    /// Why a provider for which [`Self::methods`] is empty cannot be had.
    pub fn no_method(provider: &ProviderAddress) -> Problem {
        problem!("provider_installation offers no way to install {provider}")
            .fix("in the CLI configuration, include it in a mirror or add a direct block")
    }
}

/// One file of the configuration.
struct File<'a> {
    engine: Engine,
    variables: &'a Variables,
    workspace: &'a Path,
    name: String,
}

impl File<'_> {
    /// What a file says of a host replaces all that earlier files said of it.
    fn add_to(&self, config: &mut CliConfig, text: &str) {
        let (items, errors) = syntax::parse(text);
        for (host, body) in self.labelled(&items, Block::Credentials, &mut config.warnings) {
            config.tokens.insert(host_key(host), body.map(|items| token_among(&items)));
        }
        for (host, body) in self.labelled(&items, Block::Host, &mut config.warnings) {
            config.services.insert(host_key(host), body.and_then(|items| self.services(&items)));
        }
        for (name, body) in self.labelled(&items, Block::CredentialsHelper, &mut config.warnings) {
            config.helper = Some(body.and_then(|items| self.helper(name, &items)));
        }
        // The engines complain of a second such block, and use the first.
        if let Some(block) = blocks(&items, Block::ProviderInstallation).next() {
            config.rules.get_or_insert_with(|| self.rules(block));
            let methods = self.body(block).unwrap_or_default();
            config.has_dev_overrides |= methods.iter().any(|method| method.key == "dev_overrides");
        }

        if let Err(problem) = self.add_oci_settings(&mut config.oci, &items) {
            config.oci.problem = Some(problem);
        }

        for error in errors {
            let problem = self.broken(Problem::new(error.why), error.line);
            match (error.keys.first().and_then(|key| Block::named(key)), error.keys.get(1)) {
                (Some(Block::Credentials), Some(host)) => {
                    config.tokens.insert(host_key(host), Err(problem));
                }
                (Some(Block::Host), Some(host)) => {
                    config.services.insert(host_key(host), Err(problem));
                }
                (Some(Block::ProviderInstallation), _) => config.rules = Some(Err(problem)),
                (Some(Block::OciCredentials | Block::OciDefaultCredentials), _) => {
                    config.oci.problem = Some(problem)
                }
                _ => config.warnings.push(problem),
            }
        }
    }

    /// What the blocks of one kind hold, by their label. Blocks with the same label add up.
    fn labelled<'a>(
        &self,
        items: &'a [Item],
        kind: Block,
        warnings: &mut Vec<Problem>,
    ) -> BTreeMap<&'a str, Result<Vec<&'a Item>>> {
        let mut bodies: BTreeMap<_, Result<Vec<_>>> = BTreeMap::new();
        for block in blocks(items, kind) {
            let labels = self.body(block).unwrap_or_else(|problem| {
                warnings.push(problem);
                Vec::new()
            });
            for label in labels {
                let earlier = bodies.remove(label.key.as_str()).unwrap_or(Ok(Vec::new()));
                let all = earlier.and_then(|earlier| Ok([earlier, self.body(label)?].concat()));
                bodies.insert(label.key.as_str(), all);
            }
        }
        bodies
    }

    fn services(&self, items: &[&Item]) -> Result<Services> {
        let mut services = Services::new();
        for item in items.iter().filter(|item| item.key.eq_ignore_ascii_case("services")) {
            // A service that is no URL, such as `login.v1`, is not one that we use.
            for Item { key, value, .. } in self.body(item)? {
                services.extend(value.text().map(|url| (key.clone(), url.to_owned())));
            }
        }
        Ok(services)
    }

    fn helper(&self, name: &str, items: &[&Item]) -> Result<CredentialsHelper> {
        let arguments: Option<Vec<_>> = field(items, "args").map(Value::texts).collect();
        let line = items.first().map_or(1, |item| item.line);
        let arguments = arguments
            .ok_or_else(|| self.broken(problem!("args must be a list of strings"), line))?;
        Ok(CredentialsHelper {
            name: name.to_owned(),
            program: places::credentials_helper(self.engine, self.variables, name)?,
            arguments: arguments.concat(),
        })
    }

    fn rules(&self, block: &Item) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for item in self.body(block)? {
            // JSON gives several blocks of one kind as a list.
            let values = match &item.value {
                Value::List(values) => values.clone(),
                other => vec![other.clone()],
            };
            for value in values {
                let rule = Rule::read(self.engine, self.workspace, &Item { value, ..item.clone() });
                rules.extend(rule.map_err(|problem| self.broken(problem, item.line))?);
            }
        }
        Ok(rules)
    }

    fn body<'a>(&self, block: &'a Item) -> Result<Vec<&'a Item>> {
        let not_a_block = || self.broken(problem!("{} must be a block", block.key), block.line);
        block.value.items().ok_or_else(not_a_block)
    }

    fn broken(&self, problem: Problem, line: usize) -> Problem {
        let place = Place { file: self.name.clone(), line };
        problem
            .context(format!("the CLI configuration cannot be read at {place}"))
            .fix("correct that line")
    }
}

fn blocks(items: &[Item], kind: Block) -> impl Iterator<Item = &Item> {
    items.iter().filter(move |item| Block::named(&item.key) == Some(kind))
}

/// The values of a setting, whose name may be written in any case.
fn field<'a>(items: &[&'a Item], name: &str) -> impl Iterator<Item = &'a Value> {
    items.iter().filter(move |item| item.key.eq_ignore_ascii_case(name)).map(|item| &item.value)
}

/// To the engines, a token that is no string is no token.
fn token_among(items: &[&Item]) -> Option<String> {
    let token = items.iter().rfind(|item| item.key == "token")?;
    token.value.text().map(str::to_owned)
}

fn borrow<T>(result: &Result<T>) -> Result<&T> {
    result.as_ref().map_err(Problem::clone)
}

/// A host may be written in any case, and in Unicode or Punycode.
pub fn host_key(host: &str) -> String {
    let host = normalize_host(host).unwrap_or_else(|_| host.to_owned());
    url::Host::parse(&host).map_or(host, |ascii| ascii.to_string())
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

    impl CliConfig {
        fn token(&self, host: &str) -> Option<&str> {
            if let Ok(Credentials::Token(token)) = self.credentials(host) {
                Some(token)
            } else {
                None
            }
        }
    }

    #[test]
    fn a_broken_block_concerns_only_its_host_and_is_never_quoted() {
        for broken in
            ["token = s3cret", "token = \"s3cret", "token: \"s3cret\"", "token = 's3cret'"]
        {
            let text = format!(
                "credentials \"a.test\" {{ token = \"a\" }}\ncredentials \"b.test\" {{\n  {broken}\n}}\n\
                 credentials \"c.test\" {{ token = \"c\" }}"
            );
            let config = load(Engine::Terraform, &[(".terraformrc", &text)], &[]);
            assert_eq!([config.token("a.test"), config.token("c.test")], [Some("a"), Some("c")]);
            let message = config.credentials("b.test").err().unwrap().to_string();
            assert!(
                message.contains(".terraformrc:3: ") && !message.contains("s3cret"),
                "{message}"
            );
            assert!(config.tokens().is_err());
        }
    }

    #[test]
    fn no_text_that_is_cut_short_or_nested_deeply_panics() {
        let text = "/* é */ host h { services = { \"a\" = \"\\u00e9${ \"}\" }\", b = [1, {}] } }\nx = <<-É\n é\n É\n";
        for (end, _) in text.char_indices() {
            syntax::parse(&text[..end]);
        }
        for deep in ["a = ".to_owned() + &"[".repeat(100_000), "a ".repeat(100_000) + "{}"] {
            assert_eq!(syntax::parse(&deep).1[0].why, "it is nested too deeply");
        }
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
        assert_eq!(methods("h.test/a/b").unwrap(), []);
    }
}
