//! `.terragrunt-excludes` and `.terragrunt-filters`, by which `run --all` leaves units out.

use crate::{Listed, WithoutEngine};
use tf_address::path;
use tf_base::{Place, Result, problem};
use tf_protocol::names::FILTER_FILES;

impl WithoutEngine<'_> {
    /// A file above the unit in `dir` that leaves it out. Natively only those count that lie where the
    /// user stands, and that may be any of these directories.
    pub fn filter_against(&self, dir: &str) -> Result<Option<String>> {
        for above in path::ancestors(dir) {
            let files = FILTER_FILES.map(|name| path::child(above, name));
            let files = Vec::from_iter(files.into_iter().filter(|it| self.top.join(it).is_file()));
            let Some(first) = files.first() else { continue };
            let printed =
                self.run(&self.top.join(above), &["find", "--json"], &[]).map_err(|why| {
                    problem!("Terragrunt cannot tell which units this leaves out\n{}", why.text())
                        .at(Place { file: first.clone(), line: 1 })
                        .fix("correct it")
                })?;
            let listed: Option<Vec<Listed>> = serde_json::from_slice(&printed)?;
            let is_unit = |found: &Listed| path::join(above, &found.path).as_deref() == Some(dir);
            if !listed.iter().flatten().any(is_unit) {
                return Ok(Some(files.join(" or ")));
            }
        }
        Ok(None)
    }
}
