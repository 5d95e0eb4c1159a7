//! Checks the entries of a `discover` tag's `dirs`. `tag` names the tag in a message.

use crate::step::{StepResult, Stop};
use std::path::Path;
use tf_address::path;
use tf_base::{Problem, problem};
use tf_workspace::Checkout;

/// The entry as a path from the workspace's top. It need not exist, as in a sparse checkout.
pub fn clean(tag: &str, written: &str) -> StepResult<String> {
    path::join("", written).filter(|_| Path::new(written).is_relative()).ok_or_else(|| {
        Stop::Permanent(no_directory(tag, written).fix("give a path from the workspace's top"))
    })
}

/// Says why the scan finds nothing in an entry that is missing, or lies behind a link.
pub fn warning(tag: &str, checkout: &Checkout, dir: &str) -> Option<Problem> {
    if !checkout.top.join(dir).is_dir() {
        let remedy = "if it should be there, give its path from the workspace's top";
        return Some(no_directory(tag, dir).fix(remedy));
    }
    let link = path::ancestors(dir)
        .find(|part| !part.is_empty() && checkout.top.join(part).is_symlink())?;
    let remedy = match checkout.real_path(dir).as_deref() {
        Some("") => "give \".\" instead".to_owned(),
        Some(real) => format!("give {real:?} instead"),
        None => "the link leads out of the workspace, so move the directory in, or use a deps tag"
            .to_owned(),
    };
    let problem =
        problem!("{tag} finds nothing in {dir:?}, because it does not follow the link {link:?}");
    Some(problem.fix(remedy))
}

fn no_directory(tag: &str, dir: &str) -> Problem {
    problem!("{tag} names {dir:?}, which is no directory of the workspace")
}
