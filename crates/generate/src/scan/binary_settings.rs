//! Holds what the `tf_binary` directives name against the checkout.

use super::{environments::has_file, files, modules::Scan};
use crate::rule::ENVIRONMENT_TAG;
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Label, Result, os, problem};
use tf_workspace::{BinaryKey, BinarySetting};

/// Gives the paths of the files that are named. A setting that cannot work becomes an error of its directive.
pub fn check(scan: &mut Scan) -> BTreeSet<String> {
    let directories = scan.checkout.directories.values();
    let all = directories.flat_map(|directory| &directory.directives.binaries.given);
    let (mut named, mut broken) = (BTreeSet::new(), BTreeSet::new());
    for setting in BTreeSet::from_iter(all.cloned()) {
        match file_of(scan, &setting) {
            Ok(file) => named.extend(file),
            Err(problem) => {
                let dir = path::split(&setting.place.file).0.to_owned();
                let problems = &mut scan.checkout.directories.entry(dir).or_default().problems;
                problems.push(problem.at(setting.place.clone()));
                broken.insert(setting);
            }
        }
    }
    for directory in scan.checkout.directories.values_mut() {
        let directives = &mut directory.directives;
        directives.has_errors |= directives.binaries.given.iter().any(|one| broken.contains(one));
    }
    named
}

fn file_of(scan: &Scan, setting: &BinarySetting) -> Result<Option<String>> {
    let (checkout, BinarySetting { key, value, place }) = (&scan.checkout, setting);
    if *key == BinaryKey::Tag && value == ENVIRONMENT_TAG {
        return Err(problem!("the tag {value} marks the binaries of gazelle:tf_environments")
            .fix("choose another tag"));
    }
    if !key.takes_labels() || value.starts_with('@') {
        return Ok(None);
    }
    let label = Label::new(value);
    let file = setting.path().map_or_else(|| label.file_path(), str::to_owned);
    if setting.path().is_some() && has_file(checkout, &file) {
        check_file(scan, *key, &file)?;
        return Ok(Some(file));
    }
    // Only Bazel knows the targets of a package.
    let is_package = ["BUILD.bazel", "BUILD"]
        .iter()
        .any(|name| checkout.top.join(label.package()).join(name).is_file());
    if is_package {
        return Ok(None);
    }

    let word = |file: &str| BinarySetting::word(*key, &format!("//{file}"));
    let beside = path::child(path::split(&place.file).0, &file);
    Err(if setting.path().is_none() {
        problem!("{value} cannot exist, because //{} has no BUILD file", label.package())
            .fix(format!("declare that target, or name a file by its path: {}", word(&file)))
    } else if checkout.ignored_by(&file).is_some() {
        let local = BinarySetting::word(BinaryKey::LocalVarFile, &file);
        let other =
            if *key == BinaryKey::VarFile { format!(", or write {local}") } else { String::new() };
        problem!("git ignores {file}, so no other checkout has it").fix(format!("commit it{other}"))
    } else {
        problem!("{value} is neither a file nor a package").fix(if has_file(checkout, &beside) {
            format!("a path counts from the top of the workspace, so write {}", word(&beside))
        } else {
            "create the file, or correct its path, which counts from the top of the workspace"
                .to_owned()
        })
    })
}

fn check_file(scan: &Scan, key: BinaryKey, file: &str) -> Result<()> {
    let checkout = &scan.checkout;
    let (dir, name) = path::split(file);
    let is_in_ignored_directory = path::ancestors(dir)
        .filter(|above| !checkout.directories.contains_key(*above))
        .any(|above| !tf_repo::directories::is_hidden(above));
    let is_link_to_ignored =
        checkout.real_path(file).is_some_and(|real| checkout.ignored_by(&real).is_some());
    if files::is_never_declared(name) || is_in_ignored_directory || is_link_to_ignored {
        return Err(problem!("{file} cannot be given to a target")
            .fix("name the file itself, in a directory that is no link and that neither git nor Bazel ignores. It cannot be state or a BUILD file"));
    }
    let is_program = matches!(key, BinaryKey::PlanCheck | BinaryKey::EnvFrom);
    let has_modes = matches!(os::FAMILY, os::Family::Unix);
    if is_program && has_modes && !os::is_executable(&fs_err::metadata(checkout.top.join(file))?) {
        return Err(problem!("{file} is not executable").fix(format!(
            "chmod +x {}, or name an executable target, such as a terraform_policy",
            tf_base::console::shell_word(file)
        )));
    }
    Ok(())
}
