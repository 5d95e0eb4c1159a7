//! A mock of HCP Terraform that the engines' own clients drive. It shows what they send, and is no
//! evidence of how the real service answers. A remote run is carried out by a real engine.

mod api;
mod worker;

use crate::{Remote, Request, Response};
use anyhow::Result;
use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tempfile::TempDir;

/// The `hostname` for a `cloud` block. Any organization exists there.
pub const HCP_HOST: &str = "hcp.test";

#[derive(Clone)]
pub struct Hcp(Arc<Mutex<Service>>);

#[derive(Clone, Default)]
pub struct HcpWorkspace {
    pub runs_remotely: bool,
    /// Whether it is connected to a repository, so that the clients start only speculative runs.
    pub has_vcs_repo: bool,
    pub working_directory: String,
    pub tags: Vec<String>,
    /// They count only in a remote run.
    pub variables: BTreeMap<String, String>,
    /// Whether the token lacks the right to read plans as JSON.
    pub hides_json_plans: bool,
    pub state: Option<String>,
    pub is_locked: bool,
}

#[derive(Clone, Default)]
pub struct HcpRun {
    pub workspace: String,
    pub is_speculative: bool,
    pub status: &'static str,
    /// Their values are HCL.
    pub variables: BTreeMap<String, String>,
    /// The tarball that the client has sent.
    upload: Vec<u8>,
    has_changes: bool,
    plan_log: String,
    apply_log: String,
}

struct Service {
    /// Of the server on which this is mounted.
    url: String,
    engine: PathBuf,
    /// Holds one directory for each run.
    dir: TempDir,
    workspaces: BTreeMap<String, HcpWorkspace>,
    /// Whether each is speculative, and its tarball.
    configurations: Vec<(bool, Vec<u8>)>,
    runs: Vec<HcpRun>,
}

impl Remote {
    /// Serves it as [`HCP_HOST`] and as [`Self::secure_host`], and gives the engines a token for both.
    pub fn start_hcp(&self, engine: &Path) -> Result<Hcp> {
        let hcp = Hcp(Arc::new(Mutex::new(Service {
            url: self.url(""),
            engine: engine.to_owned(),
            dir: tempfile::tempdir()?,
            workspaces: BTreeMap::new(),
            configurations: Vec::new(),
            runs: Vec::new(),
        })));
        let api = ["tfe.v2", "tfe.v2.1", "tfe.v2.2", "state.v2"].map(|name| (name, "/api/v2/"));
        let registry = [("modules.v1", "/v1/modules/"), ("providers.v1", "/v1/providers/")];
        let services: BTreeMap<_, _> =
            api.iter().chain(&registry).map(|(name, path)| (name, self.url(path))).collect();
        self.serve("/.well-known/terraform.json", Response::json(&serde_json::json!(services)));
        let services: String =
            services.iter().map(|(name, url)| format!("    {name:?} = {url:?}\n")).collect();
        let tokens = [HCP_HOST, &self.secure_host()]
            .map(|host| format!("credentials {host:?} {{\n  token = \"a-token-for-hcp\"\n}}\n"));
        self.configure_cli(&format!(
            "host {HCP_HOST:?} {{\n  services = {{\n{services}  }}\n}}\n{}",
            tokens.concat()
        ))?;
        self.world().hcp = Some(hcp.clone());
        Ok(hcp)
    }
}

impl Hcp {
    /// Adds a workspace, in place of any earlier one with this name.
    pub fn add(&self, name: &str, workspace: HcpWorkspace) {
        self.service().workspaces.insert(name.to_owned(), workspace);
    }

    pub fn workspaces(&self) -> BTreeMap<String, HcpWorkspace> {
        self.service().workspaces.clone()
    }

    /// Empty if the workspace has no state.
    pub fn state(&self, workspace: &str) -> String {
        self.workspaces()
            .remove(workspace)
            .and_then(|workspace| workspace.state)
            .unwrap_or_default()
    }

    pub fn runs(&self) -> Vec<HcpRun> {
        self.service().runs.clone()
    }

    pub(crate) fn respond(&self, request: &Request) -> Option<Response> {
        let path = request.path.strip_prefix("/api/v2/")?;
        Some(match self.service().answer(path, request) {
            Ok(Some(response)) => response,
            Ok(None) => Response::status(404),
            // The clients would retry a 500 for minutes.
            Err(error) => {
                Response::json(&serde_json::json!({"errors": [{"title": format!("{error:#}")}]}))
                    .with_status(422)
            }
        })
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HcpRun {
    /// Whether somebody could still apply it.
    pub fn is_confirmable(&self) -> bool {
        matches!(self.status, "planned" | "planned_and_saved")
    }

    /// What left the client's machine: each file's text, and for a link `-> <target>`.
    pub fn uploaded(&self) -> Result<BTreeMap<String, String>> {
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(&self.upload[..])).entries()? {
            let (mut entry, mut content) = (entry?, Vec::new());
            entry.read_to_end(&mut content)?;
            let text = match entry.link_name()? {
                Some(target) => format!("-> {}", target.display()),
                None => String::from_utf8_lossy(&content).into_owned(),
            };
            if !entry.header().entry_type().is_dir() {
                files.insert(entry.path()?.to_string_lossy().into_owned(), text);
            }
        }
        Ok(files)
    }
}
