//! The files in the stage that Terragrunt may evaluate for a unit.

use std::path::Path;
use tf_base::{Result, files, glob, text};
use tf_config::{MemoryTree, UnitOutline};
use tf_deploy::Root;
use tf_protocol::{Unit, names::TERRAGRUNT_CACHE};
use tf_stage::Stage;

pub(crate) fn outline(unit: &Unit, stage: &Stage) -> UnitOutline {
    UnitOutline::of(&stage.top, &unit.dir, files_matching)
}

/// By their stage paths. Where a path cannot be worked out, every file with mocks counts.
pub(crate) fn read(root: &Root, outline: &UnitOutline, stage: &Stage) -> Result<MemoryTree> {
    let mut tree = MemoryTree::default();
    let declared = root.manifest.files.keys().filter(|name| is_configuration(name));
    for name in outline.files().chain(declared.filter(|_| outline.may_lack_files)) {
        let content = files::read_if_present(&stage.top.join(name))?;
        tree.files.extend(content.map(|content| (name.clone(), content)));
    }
    if outline.may_lack_files {
        let names = files_matching(&stage.top, "**")?;
        for name in names.into_iter().filter(|name| is_configuration(name)) {
            let content = fs_err::read(stage.top.join(&name))?;
            if text::decode(&content).contains("mock_outputs") {
                tree.files.insert(name, content);
            }
        }
    }
    Ok(tree)
}

/// Puts other content in the place of a file, which may be a link out of the stage.
pub(crate) fn replace(file: &Path, content: &[u8]) -> Result<()> {
    files::remove(file)?;
    Ok(files::write(file, content, false)?)
}

fn is_configuration(name: &str) -> bool {
    name.ends_with(".hcl") || name.ends_with(".hcl.json")
}

fn files_matching(dir: &Path, pattern: &str) -> Result<Vec<String>> {
    let (matcher, mut names) = (glob::matcher(pattern)?, Vec::new());
    let is_source = |entry: &walkdir::DirEntry| {
        [".git", ".terraform", TERRAGRUNT_CACHE].iter().all(|name| entry.file_name() != *name)
    };
    for entry in walkdir::WalkDir::new(dir).into_iter().filter_entry(is_source) {
        let entry = entry?;
        let name = files::slashed(entry.path().strip_prefix(dir)?);
        if matcher.is_match(&name) && entry.path().is_file() {
            names.push(name);
        }
    }
    Ok(names)
}
