//! Notes in a review what the stack's `-var-file` has given a root. A saved plan keeps those values, so
//! an apply that is given others would not do what it is told.

use tf_base::digest;
use tf_deploy::Root;
use tf_protocol::member::{Basis, VariableFile};

/// Its name among the settings of a basis. Reviews store it.
const SETTING: &str = "the values in -var-file";

pub fn record(basis: &mut Basis, root: &Root, files: &[VariableFile]) {
    // The plan beside the review holds the same values, unless it is elsewhere or encrypted. Then a
    // secret that is not marked could be guessed from the digest.
    let is_plan_guarded = root.manifest.backend_traits().may_run_remotely || root.has_encryption();
    if !files.is_empty() && !is_plan_guarded {
        basis.settings.insert(SETTING.to_owned(), digest_of(root, files));
    }
}

pub fn take_record(basis: &mut Basis) -> Option<String> {
    basis.settings.remove(SETTING)
}

/// A saved plan needs no files, so it makes no difference if there are none now.
pub fn difference(recorded: Option<String>, root: &Root, files: &[VariableFile]) -> Option<String> {
    if files.is_empty() || recorded? == digest_of(root, files) {
        return None;
    }
    Some(SETTING.to_owned())
}

fn digest_of(root: &Root, files: &[VariableFile]) -> String {
    digest::fingerprint(&[&root.plain_values_in(files).to_string()])
}
