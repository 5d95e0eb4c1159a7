use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Terraform,
    Tofu,
}

impl Engine {
    pub const ALL: [Self; 2] = [Self::Terraform, Self::Tofu];

    /// The name of the command, which also starts the names of its rules.
    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }

    /// The host of an address that names none.
    pub fn registry(self) -> &'static str {
        match self {
            Self::Terraform => "registry.terraform.io",
            Self::Tofu => "registry.opentofu.org",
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
