use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Terraform,
    Tofu,
}

/// Everything in which the two engines differ. Code asks this table and never compares engines, so
/// a new engine cannot compile until it has an answer for each field.
pub struct Dialect {
    /// The name of the command, which also starts the names of its rules.
    pub name: &'static str,
    /// What it calls itself, as before its version.
    pub title: &'static str,
    /// The Go package that its program is built from.
    pub go_package: &'static str,
    /// What version managers call it in `.tool-versions`.
    pub package_name: &'static str,
    /// The file that holds nothing but its version.
    pub version_file: &'static str,
    /// The host of a provider or module address that names none.
    pub registry: &'static str,
    /// The URL of a release's files, up to its version.
    pub releases_url: &'static str,
    /// The list of all releases.
    pub release_index_url: &'static str,
    /// Whether the CLI configuration can name an `oci_mirror`.
    pub has_oci_mirrors: bool,
    /// The endings of configuration files. `terraform/private/engines.bzl` lists them too.
    pub source_suffixes: &'static [&'static str],
    pub test_suffixes: &'static [&'static str],
    /// Pairs of an ending and the one that hides it: `a.tf` is not read if there is an `a.tofu`.
    pub hidden_suffixes: &'static [(&'static str, &'static str)],
    /// The names of its CLI configuration file on Unix and on Windows, the preferred one first.
    pub cli_config_files: &'static [(&'static str, &'static str)],
    /// Its directory below `XDG_CONFIG_HOME` and `XDG_DATA_HOME`, and the name of the CLI
    /// configuration in the first.
    pub xdg_config: Option<(&'static str, &'static str)>,
    /// Whether the backend and encryption may use variables, so that any command which reaches
    /// state takes `-var` and `-var-file`.
    pub state_needs_variables: bool,
    /// Whether an `import` block requires a provider even when a resource block already names one.
    pub import_always_requires_provider: bool,
    /// Whether a `provider` block in a test file requires that provider.
    pub test_files_require_providers: bool,
    /// The built-in functions that only the other engine has.
    pub lacks_functions: &'static [&'static str],
    /// Whether the module constraint `v2.0.0-rc1` selects that prerelease.
    pub v_pins_prerelease: bool,
    /// Whether a module's location in a registry's reply beats the one in its `X-Terraform-Get`.
    pub prefers_location_in_body: bool,
    /// Whether its `discover` tag makes it the engine of the directories that the tag covers. If not, the
    /// generator that was run decides.
    pub tag_chooses_engine: bool,
}

const TERRAFORM: Dialect = Dialect {
    name: "terraform",
    title: "Terraform",
    go_package: "github.com/hashicorp/terraform",
    package_name: "terraform",
    version_file: ".terraform-version",
    registry: "registry.terraform.io",
    releases_url: "https://releases.hashicorp.com/terraform/",
    release_index_url: "https://releases.hashicorp.com/terraform/index.json",
    has_oci_mirrors: false,
    source_suffixes: &[".tf", ".tf.json"],
    test_suffixes: &[".tftest.hcl", ".tftest.json"],
    hidden_suffixes: &[],
    cli_config_files: &[(".terraformrc", "terraform.rc")],
    xdg_config: None,
    state_needs_variables: false,
    import_always_requires_provider: false,
    test_files_require_providers: false,
    lacks_functions: &["base64gunzip", "cidrcontains", "urldecode"],
    v_pins_prerelease: false,
    prefers_location_in_body: false,
    tag_chooses_engine: false,
};

const TOFU: Dialect = Dialect {
    name: "tofu",
    title: "OpenTofu",
    go_package: "github.com/opentofu/opentofu/cmd/tofu",
    package_name: "opentofu",
    version_file: ".opentofu-version",
    registry: "registry.opentofu.org",
    releases_url: "https://github.com/opentofu/opentofu/releases/download/v",
    release_index_url: "https://get.opentofu.org/tofu/api.json",
    has_oci_mirrors: true,
    source_suffixes: &[".tf", ".tf.json", ".tofu", ".tofu.json"],
    test_suffixes: &[".tftest.hcl", ".tftest.json", ".tofutest.hcl", ".tofutest.json"],
    hidden_suffixes: &[
        (".tf", ".tofu"),
        (".tf.json", ".tofu.json"),
        (".tftest.hcl", ".tofutest.hcl"),
        (".tftest.json", ".tofutest.json"),
    ],
    cli_config_files: &[(".tofurc", "tofu.rc"), (".terraformrc", "terraform.rc")],
    xdg_config: Some(("opentofu", "tofurc")),
    state_needs_variables: true,
    import_always_requires_provider: true,
    test_files_require_providers: true,
    lacks_functions: &["convert"],
    v_pins_prerelease: true,
    prefers_location_in_body: true,
    tag_chooses_engine: true,
};

impl Engine {
    pub const ALL: [Self; 2] = [Self::Terraform, Self::Tofu];

    pub fn dialect(self) -> &'static Dialect {
        match self {
            Self::Terraform => &TERRAFORM,
            Self::Tofu => &TOFU,
        }
    }

    pub fn name(self) -> &'static str {
        self.dialect().name
    }

    pub fn registry(self) -> &'static str {
        self.dialect().registry
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.name() == name)
    }

    /// Whether the file's name has one of the engine's endings for configuration.
    pub fn reads(self, file: &str) -> bool {
        self.dialect().source_suffixes.iter().any(|suffix| file.ends_with(suffix))
    }

    /// The engine that reads this file as configuration, if no other does.
    pub fn sole_reader_of(file: &str) -> Option<Self> {
        let mut readers = Self::ALL.into_iter().filter(|engine| engine.reads(file));
        match (readers.next(), readers.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    /// The engine whose public registry is `host`.
    pub fn of_registry(host: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.registry() == host)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
