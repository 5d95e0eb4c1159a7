//! In a source, `localterraform.com` stands for the host of the root's `cloud` block or `remote`
//! backend. The engines learn that host in `init`. We have to read it from the block.

use std::collections::BTreeSet;
use tf_address::normalize_host;
use tf_config::Scope;
use tf_protocol::names::HCP_HOST;

/// The hosts that some roots name. `None` stands for one that cannot be worked out.
#[derive(Clone, Default)]
pub struct BackendHosts(BTreeSet<Option<String>>);

impl BackendHosts {
    pub fn of(root: &Scope) -> Self {
        let backend = root.module().backend.as_ref();
        let Some(block) = backend.filter(|block| matches!(&*block.kind, "cloud" | "remote")) else {
            return Self::default();
        };
        let host = match block.settings.get("hostname") {
            Some(hostname) => root.string(hostname).ok(),
            None if block.kind == "cloud" => {
                let given = std::env::var("TF_CLOUD_HOSTNAME").ok().filter(|host| !host.is_empty());
                given.or(Some(HCP_HOST.to_owned()))
            }
            None if block.settings.contains_key("organization") => Some(HCP_HOST.to_owned()),
            // A partial block gets its settings from the target, which we do not see. To guess the
            // public host would fetch the modules of whoever has the organization's name there.
            None => None,
        };
        Self([host.and_then(|host| normalize_host(&host).ok())].into())
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// The one host that a hub's roots agree on. A library has no backend, and so takes the one
    /// that all roots of the workspace agree on.
    pub fn choose(&self, of_workspace: &Self) -> Option<String> {
        let hosts = if self.0.is_empty() { &of_workspace.0 } else { &self.0 };
        match Vec::from_iter(hosts)[..] {
            [only] => only.clone(),
            _ => None,
        }
    }
}
