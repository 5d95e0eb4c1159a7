//! Why a removed root must not be destroyed. What cannot be ruled out counts.

use super::Setting;
use crate::{
    affected::{self, Analysis, Changes, Orphan, Removal, Resources},
    graph::{Graph, RootId},
};
use tf_base::{Label, Problem, Result, problem};
use tf_protocol::names::is_named_like_state;
use tf_workspace::FileChange;

const BY_HAND: &str = "restore it, destroy it with its own binary, and then delete it";

/// Present if the working tree may have a root that is not known.
pub fn hidden_roots(setting: &Setting, changes: &Changes) -> Result<Option<Problem>> {
    if setting.survey.targets.may_lack_roots {
        return Ok(Some(
            problem!(
                "not all packages can be loaded, and a root in one may have or read its state"
            )
            .fix("mend the packages that bazel query //... names"),
        ));
    }
    if affected::hides_roots(changes)? {
        return Ok(Some(
            problem!(
                "this checkout is sparse, and a root that it leaves out may have or read its state"
            )
            .fix("git sparse-checkout disable"),
        ));
    }
    Ok(None)
}

/// All that the change itself tells, before the root is built.
pub fn from_change(label: &Label, analysis: &Analysis, removal: &Removal) -> Option<Problem> {
    if !analysis.is_whole {
        return Some(
            problem!("not all roots are known, and one of the others may have or read its state")
                .fix("mend the error about missing roots first"),
        );
    }
    if !label.is_in_workspace() {
        return Some(problem!("it is another repository's").fix(BY_HAND));
    }
    if let Some(dir) = removal.without_target.first() {
        return Some(
            problem!("{dir} looks like a root but has no target, so it may have that state now")
                .fix("bazel run @rules_terraform//terraform:generate"),
        );
    }
    if let Some(file) = deleted_state(label, &removal.changes) {
        return Some(
            problem!("the change deletes {file}, which may be its state")
                .fix("keep that file until the root is destroyed"),
        );
    }
    None
}

/// Present if what it has made seems to be another root's now, or cannot be found.
pub fn from_state(orphan: &Orphan, analysis: &Analysis) -> Option<Problem> {
    if let Some(successor) = analysis.successors_of(&orphan.label).next() {
        return Some(problem!("{successor} seems to take over its resources").fix(
            "if it was moved or renamed, move its state too. If not, delete it in a change of its own",
        ));
    }
    if orphan.resources == Some(Resources::StateMissing) {
        return Some(problem!("its local state is not in this checkout").fix(
            "put that file back, or run this where the root was applied. If it never was, leave out -destroy-removed",
        ));
    }
    None
}

/// A state in the root's package that git has tracked.
fn deleted_state<'a>(label: &Label, changes: &'a Changes) -> Option<&'a String> {
    let package = tf_address::path::child(&changes.git.workspace, label.package());
    let deleted = changes.files.iter().filter(|(_, change)| **change == FileChange::Deleted);
    deleted.map(|(name, _)| name).find(|name| {
        tf_address::path::contains(&package, name)
            && is_named_like_state(name)
            && !name.ends_with(".backup")
            // Git may only have stopped tracking it.
            && !changes.git.top.join(name).exists()
    })
}

pub fn unbuilt(commit: &str) -> Problem {
    problem!("it cannot be built from the commit {commit}").fix("see Bazel's messages")
}

/// The root of the working tree that has the state of a removed one.
pub fn heir(graph: &Graph, id: RootId) -> Option<&Label> {
    let repo = &graph.repo;
    let mut owners = repo.owners(repo.roots()[id].state()?).iter();
    owners.find(|&&owner| !repo.is_removed(owner)).map(|&owner| repo.label(owner))
}

/// Present unless it is known that no root of the working tree has its state, or needs it.
pub fn from_working_tree(graph: &Graph, id: RootId) -> Option<Problem> {
    let repo = &graph.repo;
    if let Err(cause) = &repo.roots()[id].description.state {
        return Some(cause.clone().context("where it keeps its state is not known").fix(BY_HAND));
    }
    if let Some(heir) = heir(graph, id) {
        return Some(problem!("{heir} has its state now").fix("plan again"));
    }
    let remaining = || repo.ids().filter(|&other| !repo.is_removed(other));
    let readers = remaining().filter(|&other| repo.upstreams(other).contains(&id));
    let readers = Vec::from_iter(readers.map(|reader| repo.label(reader).as_str()));
    if !readers.is_empty() {
        return Some(
            problem!("its state is still read by {}", readers.join(" and "))
                .fix("take that read out, or delete the reader too"),
        );
    }
    for other in remaining() {
        let (label, reads) = (repo.label(other), repo.reads(other));
        if let Err(cause) = &repo.roots()[other].description.state {
            return Some(
                problem!("{label} may have its state now, since that root's address is not known")
                    .caused_by(cause.clone())
                    .fix_instead(format!("mend or apply {label} first, or {BY_HAND}")),
            );
        }
        if let Some(doubt) = reads.doubts.first().filter(|_| reads.possible.contains(&id)) {
            return Some(
                problem!("{label} may still read its state: {doubt}")
                    .fix(format!("list the roots that {label} can read in its binary's reads")),
            );
        }
    }
    None
}

/// For a root that has depended on it, and that this run would leave as it is.
pub fn left_out(dependent: &Label) -> Problem {
    problem!("{dependent} may still use it, and is not in this run")
        .fix(format!("have the run include {dependent}, which has to go first"))
}
