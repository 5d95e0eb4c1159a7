//! What the target of a generated unit has to declare beyond that of any unit.

use super::stacks::Stack;
use crate::{rule::UNIT_NAME, scan::modules::Scan};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Result, files};
use tf_lockfile::Lock;
use tf_protocol::{
    Generation, Template,
    names::{LOCK_FILE, STACK_DIR},
};
use tf_units::Generated;
use tf_workspace::own_lock_of_generated;

/// These names are those of other targets in a package, or mean something to Bazel.
const TAKEN: [&str; 9] =
    ["all", "docs", "fmt", "lint", "providers_lock", "terraform", "test", "tofu", "validate"];

/// Where the target of a generated unit is.
#[derive(Clone)]
pub struct Home {
    /// The directory of its stack file.
    pub package: String,
    pub name: String,
}

/// All paths count from the top of the workspace, and lie in the checkout.
pub struct Copied {
    pub generation: Generation,
    /// Its template, if that is a directory of the workspace.
    pub template: Option<String>,
    /// The stack files on the way to it, their templates, and what they read.
    pub stack_files: BTreeSet<String>,
}

/// By the directory of each unit. A target is named after its path, which is also what its state is named after.
pub fn homes(scan: &Scan, generated: &Generated) -> BTreeMap<String, Home> {
    let package = &generated.stack_dir;
    // A new unit must not take the name of an older one, since records and reviews go by names.
    let mut names = BTreeMap::from_iter(
        (scan.checkout.generated_units(package).into_iter())
            .map(|(unit, generation)| (generation.unit_dir(), unit.name)),
    );
    let files = &scan.checkout.directories[package].files;
    let has_module = scan.modules.contains_key(package);
    for dir in &generated.units {
        let mut name = name_of(&path::relative(package, dir));
        let is_taken = |name: &str| {
            // A unit's other targets add to its name.
            let clashes = |other: &String| {
                other == name || [(&**other, name), (name, other)].into_iter().any(is_part_of)
            };
            TAKEN.contains(&name)
                || name == UNIT_NAME
                || (has_module && name == path::split(package).1)
                || files.iter().any(|file| file == name)
                || names.iter().any(|(other_dir, other)| other_dir != dir && clashes(other))
        };
        while is_taken(&name) {
            name += "_unit";
        }
        names.entry(dir.clone()).or_insert(name);
    }
    names.retain(|dir, _| generated.units.contains(dir));
    let home = |(dir, name)| (dir, Home { package: package.clone(), name });
    names.into_iter().map(home).collect()
}

/// Whether `name` is one of the other targets of the unit `unit`.
fn is_part_of((name, unit): (&str, &str)) -> bool {
    let rest = name.strip_prefix(unit).and_then(|rest| rest.strip_prefix('.'));
    rest.is_some_and(|rest| TAKEN.contains(&rest) || ["checks", "unit"].contains(&rest))
}

fn name_of(path: &str) -> String {
    let parts = Vec::from_iter(path.split('/').filter(|part| *part != STACK_DIR));
    if parts.is_empty() {
        return "unit".to_owned();
    }
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.+=,@".contains(letter);
    parts.join(".").replace(|letter| !is_plain(letter), "_")
}

impl Copied {
    /// Also gives the originals of the `files` that the unit reads. `source` is its module's directory, if local.
    pub fn of(
        scan: &Scan,
        stack: &Stack,
        dir: &str,
        files: &BTreeSet<String>,
        source: Option<&str>,
    ) -> (Self, BTreeSet<String>) {
        let generated = &stack.generated;
        // Only the stack files above the unit have a part in it.
        let is_on_the_way = |file: &&String| {
            let mut copies = generated.templates.keys().rev();
            let copy = copies.find(|copy| path::contains(copy, file));
            copy.is_none_or(|copy| path::contains(copy, dir))
        };
        let of_stack = BTreeSet::from_iter(stack.files.iter().filter(is_on_the_way).cloned());
        let generation =
            generated.generation_of(dir, files.iter().map(String::as_str).chain(source));
        let template = generation.original_of(dir);
        let template = template.as_ref().and_then(Template::local_dir).map(str::to_owned);

        let originals = |files: &BTreeSet<String>| {
            let original = |file: &String| match generated.original_of(file) {
                Some(original) => original.local_dir().map(str::to_owned),
                None => Some(file.clone()),
            };
            let found = files.iter().filter_map(original);
            BTreeSet::from_iter(found.filter(|file| scan.checkout.top.join(file).is_file()))
        };
        let is_in = |dirs: &[String], file: &String| dirs.iter().any(|it| path::contains(it, file));
        let mut others = Vec::new();
        for (_, other) in generation.templates() {
            others.extend(other.local_dir().map(str::to_owned));
        }
        let (mut files, mut stack_files) = (originals(files), originals(&of_stack));
        files.retain(|file| !is_in(template.as_slice(), file));
        stack_files.retain(|file| !is_in(&others, file));
        stack_files.extend(others.into_iter().filter(|other| Some(other) != template.as_ref()));
        (Self { generation, template, stack_files }, files)
    }

    /// Bazel cannot read the lock in a remote template, so the unit gets a copy. This gives that copy's path
    /// and text, if it is missing or has other versions. The unit has been generated below `top`.
    pub fn lock_to_copy(
        &self,
        scan: &Scan,
        top: &Path,
        home: &Home,
    ) -> Result<Option<(String, String)>> {
        let generated = path::child(&self.generation.unit_dir(), LOCK_FILE);
        let text = files::read_text_if_present(&top.join(&generated))?;
        let Some(text) = text.filter(|_| self.template.is_none()) else { return Ok(None) };
        let (name, theirs) = (
            own_lock_of_generated(&home.package, &home.name),
            Lock::parse(&generated, text.clone().into())?,
        );
        let ours = files::read_if_present(&scan.checkout.top.join(&name))?;
        // The lock's updater reports one that is damaged, and rebuilds it.
        let ours = ours.and_then(|content| Lock::parse(&name, content).ok());
        let agrees = ours.is_some_and(|ours| {
            ours.entries().all(|own| {
                theirs.entries().all(|it| it.address != own.address || it.version == own.version)
            })
        });
        Ok(if agrees { None } else { Some((name, text)) })
    }
}
