//! Holds what the build has declared against what the checkout has.

use crate::Patterns;
use tf_address::path;
use tf_base::{Problem, Result, problem};
use tf_config::{Tree, file_names};
use tf_protocol::Manifest;

/// Where a stage path is in the checkout. They differ below a module that the stage has moved.
pub fn source_of(manifest: &Manifest, stage_path: &str) -> String {
    let holders = manifest.sources.iter().filter(|dir| path::contains(&dir.stage, stage_path));
    let innermost = holders.max_by_key(|dir| dir.stage.len());
    let moved =
        innermost.and_then(|dir| path::join(&dir.source, &path::relative(&dir.stage, stage_path)));
    moved.unwrap_or_else(|| stage_path.to_owned())
}

/// The build has not seen such a file, so the stage may lack its providers and modules.
pub fn undeclared_configuration(
    manifest: &Manifest,
    checkout: &dyn Tree,
    excluded: &Patterns,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for dir in &manifest.sources {
        let names = checkout.list(&dir.source)?;
        for name in file_names::configuration(manifest.engine, &names) {
            let file = path::child(&dir.source, name);
            if !manifest.files.contains_key(&path::child(&dir.stage, name))
                && !excluded.covers(&file)
            {
                problems.push(problem!("the native CLI would read {file}, but this target does not stage it").fix(format!(
                    "add it to the srcs of {}, or to its exclude if it is left out on purpose",
                    dir.label
                )));
            }
        }
    }
    Ok(problems)
}

/// The build takes `./shared/net` for a dep that ends in `net`, in case `shared` is a link. If it
/// were one, the module would have been moved to its real place by now.
pub fn missing_links(manifest: &Manifest) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (key, call) in &manifest.calls {
        let source = call.source.expose();
        let Some(dir) = manifest.sources.iter().find(|dir| dir.stage == call.dir) else { continue };
        if source.starts_with("./")
            && dir.source != dir.stage
            && !source.contains("..")
            && source.trim_end_matches('/') != "."
            && !path::ends_like_source(&dir.source, source)
        {
            problems.push(
                problem!("module {key:?} has the source {source:?}, which does not lead to {} in this checkout", dir.label)
                    .fix("correct the source, or restore the link that it leads through"),
            );
        }
    }
    problems
}
