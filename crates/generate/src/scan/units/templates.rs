//! Tells the directories that are only there to be copied from the units and the stacks.
//!
//! Nothing in a template need show that it is one, and a target for it would be applied with the rest. So
//! `generate` marks each in its BUILD file, and it stays a template when no stack file copies it any more.

use crate::{rule::TEMPLATE_RULE, scan::modules::Scan};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::Result;
use tf_protocol::{
    Template,
    names::{STACK_FILE, UNIT_FILE},
};

/// What Terragrunt's manual calls the directories of a catalog.
const CATALOG_DIRS: [&str; 2] = ["stacks", "units"];

/// Whether the directory is a template, whatever the stack files say.
pub fn is_one_by_itself(scan: &Scan, dir: &str) -> Result<bool> {
    let checkout = &scan.checkout;
    let mut is_template = checkout.directories[dir].calls(TEMPLATE_RULE);
    for name in [UNIT_FILE, STACK_FILE] {
        is_template |= tf_units::lacks_values(&checkout.top, &path::child(dir, name))?;
    }
    Ok(is_template && !is_run_itself(scan, dir))
}

/// Whether it is among the `copied`, lies in one of them, or stands beside one in a catalog.
pub fn is_one_beside(scan: &Scan, dir: &str, copied: &BTreeSet<String>) -> bool {
    let is_with = |template: &String| {
        let mut above = path::ancestors(path::split(template).0);
        let catalog = above.find(|above| CATALOG_DIRS.contains(&path::split(above).1));
        let is_in_catalog = catalog.is_some_and(|catalog| path::contains(catalog, dir));
        path::contains(template, dir) || (is_in_catalog && !has_stack(scan, dir))
    };
    copied.iter().any(is_with) && !is_run_itself(scan, dir)
}

/// A directory named `stacks` may as well hold stacks that are run.
fn has_stack(scan: &Scan, dir: &str) -> bool {
    scan.checkout.directories[dir].files.iter().any(|name| name == STACK_FILE)
}

/// A directory may be both copied and run. One that has targets does not lose them.
fn is_run_itself(scan: &Scan, dir: &str) -> bool {
    let checkout = &scan.checkout;
    checkout.directories[dir].directives.is_root == Some(true)
        || checkout.declared_unit(dir).is_some()
        || !checkout.generated_units(dir).is_empty()
}

/// The templates that the targets in `dir` name.
pub fn declared_in(scan: &Scan, dir: &str) -> Vec<Template> {
    let generations = scan.checkout.generated_units(dir).into_iter().map(|unit| unit.1);
    generations.flat_map(|it| Vec::from_iter(it.templates().map(|copy| copy.1))).collect()
}
