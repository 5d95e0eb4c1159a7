//! Different settings can lead to the same state. So this works out, as each backend does, the name
//! under which one workspace's state is stored.

use super::BackendAddress;
use std::collections::BTreeMap;
use tf_address::SafeUrl;

impl BackendAddress {
    /// Equal for two addresses exactly if they lead to the same state. It may hold a token.
    pub(super) fn identity(&self, workspace: &str) -> Vec<String> {
        let get = |name: &str| self.get(name).unwrap_or_default();
        let is_default = workspace == "default";
        let directory = if is_default { "" } else { workspace };
        let with_suffix = |name: &str, separator: &str| {
            if is_default { name.to_owned() } else { format!("{name}{separator}{workspace}") }
        };
        // The settings that the name stands for, and the name.
        let (covered, name): (&[&str], String) = match self.kind.as_str() {
            "cloud" | "remote" => return self.identity_in_hcp(workspace),
            "pg" => return self.identity_in_postgres(workspace),
            "s3" => {
                let object = self.object_with_workspace_prefix(workspace);
                return ["s3", &self.s3_endpoint(), get("bucket"), &object].map(Into::into).into();
            }
            "oci" => {
                (&["workspace_key_prefix", "key"], self.object_with_workspace_prefix(workspace))
            }
            "azurerm" => (&["key"], with_suffix(get("key"), "env:")),
            "consul" => (&["path"], with_suffix(get("path").trim_matches('/'), "-env:")),
            "cos" | "oss" => (&["prefix", "key"], joined(&[get("prefix"), directory, get("key")])),
            "gcs" => (&["prefix"], joined(&[get("prefix"), workspace])),
            "kubernetes" => (&["secret_suffix"], format!("{workspace}-{}", get("secret_suffix"))),
            "http" | "local" => (&[], String::new()),
            _ => (&[], workspace.to_owned()),
        };
        let mut identity = vec![self.kind.clone(), name];
        for part in self.parts.iter().filter(|part| !covered.contains(&part.name)) {
            // A URL's query may be what tells two states apart, whereas its login never is.
            let query = part.value.split_once('?').map_or("", |(_, query)| query);
            identity.push(format!("{}={}?{query}", part.name, server(&part.value)));
        }
        identity
    }

    fn object_with_workspace_prefix(&self, workspace: &str) -> String {
        let key = self.get("key").unwrap_or_default();
        if workspace == "default" {
            return key.to_owned();
        }
        joined(&[self.get("workspace_key_prefix").unwrap_or_default(), workspace, key])
    }

    /// Empty for AWS itself, where every endpoint leads to the same buckets.
    fn s3_endpoint(&self) -> String {
        let endpoint =
            server(self.get("endpoint").or(self.get("endpoints.s3")).unwrap_or_default());
        if endpoint.ends_with(".amazonaws.com") { String::new() } else { endpoint }
    }

    /// A `cloud` block and the `remote` backend reach the same workspaces.
    fn identity_in_hcp(&self, workspace: &str) -> Vec<String> {
        let name = match (self.get("workspaces.name"), self.get("workspaces.prefix")) {
            (Some(name), _) => name.to_owned(),
            (None, Some(prefix)) if !workspace.starts_with(prefix) => {
                format!("{prefix}{workspace}")
            }
            (None, _) => workspace.to_owned(),
        };
        let [host, organization] =
            ["hostname", "organization"].map(|name| self.get(name).unwrap_or_default());
        ["remote", host.trim_end_matches(":443"), organization, &name].map(str::to_lowercase).into()
    }

    fn identity_in_postgres(&self, workspace: &str) -> Vec<String> {
        let connection = postgres_connection(self.get("conn_str").unwrap_or_default());
        let get = |name: &str| connection.get(name).copied().or(self.get(name));
        // Without a database's name, the user's is taken for it.
        let database = get("dbname").or(get("user"));
        let parts = [
            Some("pg"),
            get("hostaddr").or(get("host")),
            get("port"),
            database,
            self.get("schema_name"),
            self.get("table_name"),
            Some(workspace),
        ];
        parts.map(|part| part.unwrap_or_default().to_owned()).into()
    }
}

/// The keywords of a connection string, which is a URL or words such as `host=h dbname=d`.
pub(super) fn postgres_connection(text: &str) -> BTreeMap<&str, &str> {
    let mut keywords = BTreeMap::new();
    match ["postgres://", "postgresql://"].iter().find_map(|scheme| text.strip_prefix(scheme)) {
        Some(url) => {
            let (url, query) = url.split_once('?').unwrap_or((url, ""));
            let (login, url) = url.rsplit_once('@').unwrap_or(("", url));
            let (server, database) = url.split_once('/').unwrap_or((url, ""));
            let with_port = server.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
            let (host, port) = with_port.unwrap_or((server, ""));
            let user = login.split_once(':').map_or(login, |(user, _)| user);
            keywords.extend([("host", host), ("port", port), ("dbname", database), ("user", user)]);
            keywords.extend(query.split('&').filter_map(|pair| pair.split_once('=')));
        }
        None => {
            let pairs = text.split_whitespace().filter_map(|word| word.split_once('='));
            keywords.extend(pairs.map(|(name, value)| (name, value.trim_matches('\''))));
        }
    }
    keywords.retain(|_, value| !value.is_empty());
    keywords
}

/// A URL without its scheme, login, query and last slash. Any other text stays as it is.
fn server(value: &str) -> String {
    let public = SafeUrl::new(value).to_string();
    public.split_once("://").map_or(&*public, |(_, rest)| rest).trim_end_matches('/').to_owned()
}

/// Joins the parts of an object's name as the backends do, with no empty or `.` step.
fn joined(parts: &[&str]) -> String {
    let steps = parts.iter().flat_map(|part| part.split('/'));
    steps.filter(|step| !matches!(*step, "" | ".")).collect::<Vec<_>>().join("/")
}
