//! OpenTofu's blocks about OCI registries: `oci_credentials` and `oci_default_credentials`.

use super::{
    Block, File, Variables, blocks, field,
    syntax::{Item, Value},
};
use std::path::{Path, PathBuf};
use tf_base::{Problem, Result, os, problem};

#[derive(Clone)]
pub enum OciLogin {
    Password {
        name: String,
        password: String,
    },
    /// Either may be empty.
    Tokens {
        access: String,
        refresh: String,
    },
    /// The name of one of Docker's credential helpers.
    Helper(String),
}

#[derive(Default)]
pub struct OciSettings {
    /// Each with the start of the addresses that it is for. An empty one stands for all.
    pub logins: Vec<(String, OciLogin)>,
    /// Files with more logins, strongest first. They may not exist.
    pub docker_files: Vec<PathBuf>,
    /// Whether the configuration names those files. OpenTofu passes over any other that it cannot read.
    pub names_docker_files: bool,
    pub(super) problem: Option<Problem>,
}

impl OciSettings {
    /// What holds until a block says otherwise.
    pub(super) fn ambient(variables: &Variables) -> Self {
        let dir = |name: &str| variables.get(name).map(PathBuf::from);
        let home = dir("HOME").or_else(|| dir("USERPROFILE"));
        let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
        let podman = |dir: Option<PathBuf>| Some(dir?.join("containers/auth.json"));
        let files = [
            podman(if os::host_platform().starts_with("linux") {
                dir("XDG_RUNTIME_DIR")
            } else {
                in_home(".config")
            }),
            podman(dir("XDG_CONFIG_HOME").or_else(|| in_home(".config"))),
            in_home(".docker/config.json"),
            in_home(".dockercfg"),
        ];
        Self { docker_files: files.into_iter().flatten().collect(), ..Self::default() }
    }
}

impl File<'_> {
    pub(super) fn add_oci_settings(
        &self,
        settings: &mut OciSettings,
        items: &[Item],
    ) -> Result<()> {
        let mut unreadable = Vec::new();
        for (start, body) in self.labelled(items, Block::OciCredentials, &mut unreadable) {
            settings.logins.push((start.to_owned(), login_among(&body?)));
        }
        Problem::check(unreadable)?;

        for block in blocks(items, Block::OciDefaultCredentials) {
            let body = self.body(block)?;
            if let Some(list) = field(&body, "docker_style_config_files").last() {
                let why = problem!("docker_style_config_files must be a list of strings");
                let names = list.texts().ok_or_else(|| self.broken(why, block.line))?;
                let beside = |name| Path::new(&self.name).with_file_name("").join(name);
                settings.docker_files = names.iter().map(beside).collect();
                settings.names_docker_files = true;
            }
            let is_false = |value: &Value| matches!(value, Value::Literal(text) if text == "false");
            if field(&body, "discover_ambient_credentials").any(is_false) {
                settings.docker_files.clear();
            }
            if let helper @ OciLogin::Helper(_) = login_among(&body) {
                settings.logins.push((String::new(), helper));
            }
        }
        Ok(())
    }
}

fn login_among(items: &[&Item]) -> OciLogin {
    let text = |name| field(items, name).last().and_then(Value::text).unwrap_or("").to_owned();
    let (helper, name) = (text("docker_credentials_helper"), text("username"));
    if !helper.is_empty() {
        OciLogin::Helper(helper)
    } else if !name.is_empty() {
        OciLogin::Password { name, password: text("password") }
    } else {
        OciLogin::Tokens { access: text("access_token"), refresh: text("refresh_token") }
    }
}
