//! A plain copy of the merge base, in which Terragrunt is asked what its units were.

use super::{base_copy::copy_base, changes::Changes};
use tf_base::{Result, files};
use tf_repo::{Copied, View};

/// The copy has the checkout's name, and is a git repository, so `get_repo_root()` works as it does there.
pub fn make(changes: &Changes) -> Result<View> {
    let (git, scratch) = (&changes.git, tempfile::tempdir()?);
    let tree = fs_err::canonicalize(scratch.path())?.join("tree");
    let top = copy_base(changes, &tree)?;
    git.make_repository(&changes.base, &top)?;
    // `tree` stands for the top of the file system.
    let outermost = git.top.ancestors().last().unwrap_or(&git.top);
    let starts = [format!("{}/", files::slashed(&tree)), files::slashed(outermost)];
    Ok(View {
        top: top.join(&git.workspace).components().collect(),
        copy: Some(Copied { scratch, starts }),
    })
}
