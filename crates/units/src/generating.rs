//! Generates the units of a stack file, as `terragrunt stack generate` would.
//!
//! Terragrunt evaluates each file, and we make the copies. So a remote template can be the one that Bazel
//! has pinned, and a run needs only the templates of its own unit.

use crate::{
    WithoutEngine,
    stack_file::{Block, written_paths},
};
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Result, files, problem};
use tf_config::file_names;
use tf_protocol::{
    Generation, Template,
    names::{self, STACK_DIR, STACK_FILE, TERRAGRUNT_CACHE, UNIT_FILE, VALUES_FILE},
};

/// In each directory that Terragrunt itself has copied from the workspace, this lists the files.
const LIST_OF_COPIES: &str = ".terragrunt-stack-manifest";

const MOST_NESTED_STACKS: usize = 32;

/// What differs between a run, `generate` and `affected`. All paths count from the top of the workspace.
pub trait Site {
    /// Called before anything at these paths is written or removed.
    fn prepare(&self, paths: &[String]) -> Result<()>;

    /// The directory that has the files of the template for `copy`.
    fn locate(&self, copy: &str, template: &Template) -> Result<PathBuf>;

    /// Whether this copy is to be made. For a stack file, whether anything below its directory is.
    fn wants(&self, _dir: &str) -> bool {
        true
    }

    /// Whether the other copies are still of use if one cannot be made.
    fn goes_on_after_a_failure(&self) -> bool {
        false
    }
}

/// All paths count from the top of the workspace.
#[derive(Clone, Default)]
pub struct Generated {
    pub stack_dir: String,
    /// The template of each copy.
    pub templates: BTreeMap<String, Template>,
    /// The directories of the units, as far as they were copied.
    pub units: BTreeSet<String>,
    /// The directories of the stack files that were evaluated.
    pub stacks: Vec<String>,
    /// The content of each file of values that was written.
    pub values: BTreeMap<String, Vec<u8>>,
    /// Where the blocks that were not wanted would have put a unit or a stack.
    pub left_out: BTreeSet<String>,
    /// The copies that could not be made, if the site goes on after that.
    pub failed: BTreeSet<String>,
    /// The directories that blocks name as their source. One may lie in a copy.
    sources: BTreeSet<String>,
    written: BTreeSet<String>,
}

impl Generated {
    /// What a path is a copy of, if it lies in a copy.
    pub fn original_of(&self, generated: &str) -> Option<Template> {
        let mut copies = self.templates.iter().rev();
        copies.find_map(|(copy, template)| template.original_of(copy, generated))
    }

    /// For the unit in `dir`, which also needs the `paths`.
    pub fn generation_of<'p>(
        &self,
        dir: &'p str,
        paths: impl Iterator<Item = &'p str>,
    ) -> Generation {
        let needed = Vec::from_iter(paths.chain([dir]));
        let mut copies = BTreeMap::new();
        for (copy, template) in &self.templates {
            if needed.iter().any(|path| path::contains(copy, path)) {
                let copy = path::relative(&self.stack_dir, copy);
                copies.insert(copy, template.written_in(&self.stack_dir));
            }
        }
        let (stack_dir, path) = (self.stack_dir.clone(), path::relative(&self.stack_dir, dir));
        Generation { stack_dir, path, copies }
    }

    /// Whether one of the copies that a unit needs could not be made.
    pub fn has_failed_for(&self, generation: &Generation) -> bool {
        generation.templates().any(|(copy, _)| self.failed.contains(&copy))
    }

    /// What messages call a file.
    fn shown(&self, file: &str) -> String {
        match self.original_of(file) {
            Some(Template::Local(original)) => original,
            _ => file.to_owned(),
        }
    }
}

impl WithoutEngine<'_> {
    /// Generates the stack file in `dir`, and those that it generates.
    pub fn generate(&self, dir: &str, site: &dyn Site) -> Result<Generated> {
        let mut generated = Generated { stack_dir: dir.to_owned(), ..Generated::default() };
        let mut pending = VecDeque::from([(dir.to_owned(), 0)]);
        while let Some((dir, depth)) = pending.pop_front() {
            if depth > 0 && self.is_template(&generated, &path::child(&dir, STACK_FILE))? {
                continue;
            }
            site.prepare(&written_paths(&dir))?;
            let blocks = self.blocks(&dir, &generated.shown(&path::child(&dir, STACK_FILE)));
            if blocks.is_err() && depth > 0 && site.goes_on_after_a_failure() {
                generated.failed.insert(dir);
                continue;
            }
            let mut blocks = blocks?;
            generated.stacks.push(dir.clone());
            let unwanted = blocks.extract_if(.., |block| !site.wants(&block.dir));
            let with_units = unwanted.filter(|block| self.may_have_units(block));
            generated.left_out.extend(with_units.map(|block| block.dir));
            // One copy may lie in another.
            blocks.sort_by(|one, other| one.dir.cmp(&other.dir));
            for block in blocks {
                let (place, copy) = (block.place.clone(), block.dir.clone());
                if depth == MOST_NESTED_STACKS {
                    let problem = problem!("this stack generates itself, over and over");
                    return Err(problem.at(place).fix("correct the source"));
                }
                let copied = self.copy(block, &dir, &mut generated, site);
                if copied.is_err() && site.goes_on_after_a_failure() {
                    generated.failed.insert(copy);
                    continue;
                }
                for file in copied.map_err(|problem| problem.at(place))? {
                    let (parent, name) = path::split(&file);
                    if name == STACK_FILE && site.wants(parent) {
                        pending.push_back((parent.to_owned(), depth + 1));
                    } else if name.strip_suffix(".json").unwrap_or(name) == UNIT_FILE {
                        generated.units.insert(parent.to_owned());
                    }
                }
            }
        }
        for unit in generated.units.clone() {
            if self.is_template(&generated, &path::child(&unit, UNIT_FILE))? {
                generated.units.remove(&unit);
            }
        }
        Ok(generated)
    }

    fn may_have_units(&self, block: &Block) -> bool {
        match &block.source {
            Ok(Template::Local(dir)) => {
                [UNIT_FILE, STACK_FILE].iter().any(|name| self.top.join(dir).join(name).exists())
            }
            _ => block.promises_unit,
        }
    }

    /// A stack's template may bring along the templates of its own blocks.
    fn is_template(&self, generated: &Generated, file: &str) -> Result<bool> {
        let dir = path::split(file).0;
        if generated.templates.contains_key(dir) {
            return Ok(false);
        }
        Ok(generated.sources.contains(dir) || lacks_values(self.top, file)?)
    }

    /// Gives the copied files in which Terragrunt would look for units and stacks, the shallowest first.
    fn copy(
        &self,
        block: Block,
        stack_dir: &str,
        generated: &mut Generated,
        site: &dyn Site,
    ) -> Result<Vec<String>> {
        if block.dir == stack_dir || generated.templates.contains_key(&block.dir) {
            return Err(problem!("this would be copied over the other files in {}", block.dir)
                .fix("give it a path of its own"));
        }
        let source = block.source?;
        generated.sources.extend(source.local_dir().map(str::to_owned));
        let template = source.local_dir().and_then(|dir| generated.original_of(dir));
        let template = template.unwrap_or(source);
        generated.templates.insert(block.dir.clone(), template.clone());

        let from = site.locate(&block.dir, &template)?;
        let names = files_of_template(&from)?;
        let expected = if block.is_stack { STACK_FILE } else { UNIT_FILE };
        if block.is_validated && !names.iter().any(|name| name == expected) {
            let shown = tf_address::SafeUrl::new(template.written_in(""));
            return Err(problem!("its source {shown} has no {expected}").fix("correct the source"));
        }
        let in_copy = |name: &str| path::child(&block.dir, name);
        let mut stale = left_by_terragrunt(self.top, &block.dir)?;
        stale.retain(|file| !generated.written.contains(file));
        let mut written = Vec::from_iter(names.iter().map(|name| in_copy(name)));
        written.extend(block.values.as_ref().map(|_| in_copy(VALUES_FILE)));
        site.prepare(&[&stale[..], &written].concat())?;
        stale.iter().try_for_each(|file| files::remove(&self.top.join(file)))?;
        for name in &names {
            files::copy(&from.join(name), &self.top.join(in_copy(name)))?;
        }
        if let Some(values) = block.values {
            files::write(&self.top.join(in_copy(VALUES_FILE)), &values[..], false)?;
            generated.values.insert(in_copy(VALUES_FILE), values);
        }
        generated.written.extend(written);

        let is_visible = |name: &&String| !name.split('/').any(|part| part.starts_with('.'));
        let mut visible = Vec::from_iter(names.iter().filter(is_visible).map(|name| in_copy(name)));
        visible.sort_by_key(|file| file.matches('/').count());
        Ok(visible)
    }
}

/// Whether the file of a unit or a stack uses `values`, and has none beside it. It is then a template.
pub fn lacks_values(top: &Path, file: &str) -> Result<bool> {
    let content = files::read_if_present(&top.join(file))?.unwrap_or_default();
    Ok(!top.join(file).with_file_name(VALUES_FILE).exists()
        && tf_config::needs_values(file, content))
}

/// Whether a run of an engine or of Terragrunt has left this, or git.
fn is_left_by_a_run(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() > 0
        && ([".git", ".terraform", TERRAGRUNT_CACHE, STACK_DIR].contains(&&*name)
            || names::is_named_like_state(&name))
}

fn files_of_template(dir: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let entries = walkdir::WalkDir::new(dir).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| !is_left_by_a_run(entry)) {
        let entry = entry?;
        if entry.file_type().is_file() && entry.file_name() != LIST_OF_COPIES {
            names.push(files::slashed(entry.path().strip_prefix(dir)?));
        }
    }
    Ok(names)
}

/// The files that Terragrunt itself once generated in `copy`. The template may no longer have them.
/// What an apply or a hook has written there stays, as it does natively.
fn left_by_terragrunt(top: &Path, copy: &str) -> Result<Vec<String>> {
    if !top.join(copy).is_dir() {
        return Ok(Vec::new());
    }
    let is_disposable = copy.split('/').any(|part| part == STACK_DIR);
    let mut found = Vec::new();
    let entries = walkdir::WalkDir::new(top.join(copy)).into_iter();
    for entry in entries.filter_entry(|entry| !is_left_by_a_run(entry)) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            continue;
        }
        let name = entry.file_name().to_string_lossy().into_owned();
        // The list has a binary format, in which the paths stand as they are.
        let list = files::read_if_present(&entry.path().with_file_name(LIST_OF_COPIES))?;
        let is_listed =
            list.is_some_and(|list| String::from_utf8_lossy(&list).contains(&format!("/{name}")));
        // A remote template leaves no list.
        let is_loaded = name.ends_with(".hcl")
            || file_names::is_configuration(&name)
            || !file_names::auto_variables(std::slice::from_ref(&name)).is_empty();
        if is_listed || name == VALUES_FILE || (is_disposable && is_loaded) {
            found.push(files::slashed(entry.path().strip_prefix(top)?));
        }
    }
    Ok(found)
}
