//! What a request logs in with: a registry's token, or a name and a password.

use super::{Link, Network};
use crate::step::{StepResult, lock};
use percent_encoding::percent_decode_str;
use std::{process::Command, time::Duration};
use tf_address::redact_message;
use tf_base::{Result, problem, text, timed};
use tf_engine::{Credentials, CredentialsHelper, host_key};
use url::Url;

/// A helper may wait for the user to log in.
pub(super) const HELPER_LIMIT: Duration = Duration::from_secs(120);

/// The error says why the credentials helper gave none. Like the engines, we then try without.
pub type Token = Result<Option<String>>;

impl Network<'_> {
    pub(super) fn token(&self, host: &str) -> StepResult<Token> {
        match self.config()?.credentials(host)? {
            Credentials::None => Ok(Ok(None)),
            Credentials::Token(token) => Ok(Ok(Some(token.to_owned()))),
            Credentials::Helper(helper) => {
                let mut tokens = lock(&self.tokens);
                Ok(tokens
                    .entry(host.to_owned())
                    .or_insert_with(|| self.ask_helper(helper, host))
                    .clone())
            }
        }
    }

    /// A helper that hangs is treated like a host that does.
    fn ask_helper(&self, helper: &CredentialsHelper, host: &str) -> Token {
        let patience = self.patience(&format!("credentials for {}", host.replace(':', " ")));
        let limit = if patience.is_short { patience.limit } else { HELPER_LIMIT };
        match ask(helper, host, limit) {
            Ok(token) => {
                patience.succeeded()?;
                Ok(token)
            }
            Err(problem) => {
                patience.failed_after(patience.waited())?;
                Err(problem)
            }
        }
    }

    /// Most downloads need no login, so a file that cannot be read is only a warning.
    pub(super) fn netrc_login(&self, url: &Url) -> StepResult<Option<(String, String)>> {
        read_netrc(url).or_else(|problem| self.warn(&problem).map(|()| None))
    }

    /// What to do about a 401 or a 403.
    pub(super) fn login_remedy(&self, link: &Link) -> StepResult<String> {
        if let Some(repository) = &link.oci_repository {
            return Ok(super::oci::login_remedy(repository));
        }
        let Some(host) = &link.token_host else {
            let mut remedy = "give the host's login in ~/.netrc".to_owned();
            if link.may_hold_secret() {
                remedy += ". If the address has a signature, that may have expired";
            }
            return Ok(remedy);
        };
        let state = match self.token(host)? {
            Ok(Some(_)) => "was refused".to_owned(),
            Ok(None) => "is missing".to_owned(),
            Err(problem) => format!("is missing, because {}", problem.text()),
        };
        let mut remedy =
            format!("the token for {host} {state}: run `{} login {host}`", self.engine);
        // A shell cannot set a variable whose name holds the colon of a port.
        if !host.contains(':') {
            remedy += &format!(", or set TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
        }
        Ok(remedy)
    }
}

fn ask(helper: &CredentialsHelper, host: &str, limit: Duration) -> Token {
    let name = format!("the credentials helper {:?}", helper.name);
    let program = helper.program.as_ref().ok_or_else(|| {
        problem!("{name} is not in ~/.terraform.d/plugins as terraform-credentials-{}", helper.name)
    })?;
    let mut command = Command::new(program);
    command.args(&helper.arguments).args(["get", &host_key(host)]);
    // Relative paths in the CLI configuration count from there.
    if let Some(workspace) = std::env::var_os("BUILD_WORKSPACE_DIRECTORY") {
        command.current_dir(workspace);
    }
    let output = timed::output_within(&mut command, limit)
        .map_err(|why| problem!("{name} cannot be started: {why}"))?
        .ok_or_else(|| problem!("{name} gave no answer in {limit:?}"))?;
    if !output.status.success() {
        return Err(problem!("{name} failed: {}", redact_message(&text::decode(&output.stderr))));
    }
    // serde's own message could quote the token.
    let answer: serde_json::Value = serde_json::from_slice(text::without_bom(&output.stdout))
        .map_err(|_| problem!("{name} did not print JSON"))?;
    Ok(answer["token"].as_str().map(str::to_owned))
}

/// Removes the name and the password from a URL, and gives them.
pub fn take_login(url: &mut Url) -> Option<(String, String)> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (decode(url.username()), decode(url.password().unwrap_or("")));
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    Some(login)
}

fn read_netrc(url: &Url) -> Result<Option<(String, String)>> {
    let Some(file) = netrc::Netrc::get_file() else { return Ok(None) };
    // The parser's own message could quote a password.
    let netrc: netrc::Netrc = text::decode(&fs_err::read(&file)?).parse().map_err(|_| {
        problem!("{} is not a netrc file, so its logins are not used", file.display())
            .fix("write each entry as: machine <host> login <name> password <password>")
    })?;
    let with_port = &url[url::Position::BeforeHost..url::Position::AfterPort];
    let names = [with_port, url.host_str().unwrap_or(""), "default"];
    let entry = names.iter().find_map(|name| netrc.hosts.get(*name));
    Ok(entry.map(|entry| (entry.login.clone(), entry.password.clone())))
}
