use std::fmt;
use tf_address::{ProviderAddress, Version};

/// What an update did with one provider.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderChange {
    pub address: ProviderAddress,
    pub kind: ChangeKind,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    New(Version),
    Moved { from: Version, to: Version },
    Kept(Version),
    Pruned,
    NoLongerRequired,
}

impl ProviderChange {
    pub fn is_kept(&self) -> bool {
        matches!(self.kind, ChangeKind::Kept(_))
    }
}

impl fmt::Display for ProviderChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = &self.address;
        match &self.kind {
            ChangeKind::New(version) => write!(f, "{address} {version} (new)"),
            ChangeKind::Moved { from, to } => write!(f, "{address} {from} -> {to}"),
            ChangeKind::Kept(version) => write!(f, "{address} {version} (kept)"),
            ChangeKind::Pruned => write!(f, "{address} (pruned)"),
            ChangeKind::NoLongerRequired => write!(
                f,
                "{address} is no longer required; once no state needs it, drop it with -prune"
            ),
        }
    }
}
