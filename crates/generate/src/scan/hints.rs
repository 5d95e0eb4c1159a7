//! Points out mistyped directives, and layouts for which a directive would give better targets.

use super::{layouts, modules::Scan, shared_files, units::Units};
use std::collections::{BTreeMap, BTreeSet};

use tf_address::path;
use tf_base::{Place, Problem, problem};
use tf_config::file_names;
use tf_protocol::names::{STACK_DIR, STACK_FILE, TERRAGRUNT_CACHE, UNIT_FILE, is_named_like_state};
use tf_workspace::{BinaryKey, BinarySetting, Checkout, ConfiguredTool};

/// More would bury the rest of what is said.
const MOST_NAMED: usize = 8;

pub fn of(scan: &Scan) -> Vec<Problem> {
    let mut by_directives = BTreeMap::<_, Vec<_>>::new();
    for (dir, _) in scan.modules.iter().filter(|(_, module)| module.is_root) {
        if scan.checkout.directories[dir].directives.environments.is_none()
            && let Some(directives) = layouts::suggestion(scan, dir)
        {
            by_directives.entry(directives).or_default().push(dir.as_str());
        }
    }
    let mut layouts = Vec::from_iter(by_directives);
    layouts.sort_by_key(|(_, dirs)| std::cmp::Reverse(dirs.len()));
    let mut hints = Vec::new();
    for (directives, dirs) in layouts.into_iter().take(MOST_NAMED) {
        hints.push(
            problem!("these roots seem to have several environments: {}", some_of(&dirs))
                .fix(format!("for a binary for each, put this in their BUILD files or in one above them:\n{directives}")),
        );
    }
    hints.extend(files_of_whole_trees(scan));
    hints.extend(deployed_without_backend(scan));
    hints.extend(hidden_units(scan));
    hints.extend(unused_lint_config(scan));
    hints
}

/// A unit that is taken for a template would be left out of every run, so the user is told once.
pub fn new_templates(units: &Units) -> Option<Problem> {
    let dirs = Some(units.guessed_templates.join(", ")).filter(|dirs| !dirs.is_empty())?;
    Some(
        problem!("these are taken for templates of stack files, and get no binary: {dirs}")
            .fix("if one is also run where it lies, put # gazelle:tf_kind root in its BUILD file"),
    )
}

/// Names each directive that frees binaries of a plan check, so that none goes unnoticed.
pub fn waived_checks(scan: &Scan) -> Vec<Problem> {
    let directories = scan.checkout.directories.values();
    let waived = directories.flat_map(|directory| &directory.directives.binaries.waived);
    let describe = |check: &BinarySetting| {
        problem!("the binaries here and below go without the plan check {}", check.value)
            .at(check.place.clone())
    };
    let checks = BTreeSet::from_iter(waived.filter(|one| one.key == BinaryKey::PlanCheck));
    checks.into_iter().map(describe).collect()
}

fn files_of_whole_trees(scan: &Scan) -> Option<Problem> {
    let suggestions = shared_files::suggestions(scan);
    let lines = suggestions.iter().map(|(file, directive)| format!("\nin {file}:\n{directive}"));
    let lines = Some(String::from_iter(lines)).filter(|lines| !lines.is_empty())?;
    Some(
        problem!("some files of settings seem to be meant for all roots of a tree").fix(format!(
            "to give them to each binary there, add these lines and run again. Create a file that is not there yet{lines}"
        )),
    )
}

/// Super-Linter and MegaLinter keep the file in this place, which is above no module.
fn unused_lint_config(scan: &Scan) -> Option<Problem> {
    let (checkout, file) = (&scan.checkout, ".github/linters/.tflint.hcl");
    let is_decided = |dir: &String| {
        let directives = &checkout.directories[dir].directives;
        directives.has_errors
            || directives.skipped_checks.iter().any(|name| name == "lint")
            || checkout.tool_config(dir, ConfiguredTool::Lint).is_some()
    };
    let is_undecided = !scan.modules.is_empty() && !scan.modules.keys().any(is_decided);
    (is_undecided && checkout.top.join(file).is_file()).then(|| {
        problem!("no module is linted with {file}").fix(format!(
            "put this in the top BUILD.bazel, or else `# gazelle:tf_skip_checks lint`:\n# gazelle:tf_lint_config {file}"
        ))
    })
}

pub fn unknown_directives(scan: &Scan) -> Vec<Problem> {
    let directories = scan.checkout.directories.values();
    let unknown =
        BTreeSet::from_iter(directories.flat_map(|directory| &directory.directives.unknown));
    let describe = |(name, place): &(String, Place)| {
        problem!("gazelle:{name} is no directive of ours").at(place.clone()).fix(
            "write one of tf_binary, tf_binary_without, tf_check_engines, tf_default_visibility, tf_deps_hub, tf_docs_config, tf_engine, tf_environment, tf_environments, tf_kind, tf_lint_config and tf_skip_checks",
        )
    };
    unknown.into_iter().map(describe).collect()
}

fn deployed_without_backend(scan: &Scan) -> Option<Problem> {
    let called: BTreeSet<_> = scan.modules.values().flat_map(|module| &module.children).collect();
    let mut dirs = Vec::new();
    for (dir, module) in &scan.modules {
        let directory = &scan.checkout.directories[dir];
        let is_sample = dir
            .split('/')
            .any(|part| matches!(part, "example" | "examples" | "fixtures" | "test" | "tests"));
        let looks_deployed = module.source.has_provider_blocks
            || !file_names::auto_variables(&directory.files).is_empty()
            || directory.files.iter().any(|name| is_named_like_state(name));
        if looks_deployed
            && !module.is_root
            && !module.is_run_by_terragrunt
            && directory.directives.is_root.is_none()
            && !called.contains(dir)
            && !is_sample
        {
            dirs.push(dir.as_str());
        }
    }
    if dirs.is_empty() {
        return None;
    }
    Some(
        problem!("these directories look deployed, but have no backend and so get no binary: {}", some_of(&dirs))
            .fix("put `# gazelle:tf_kind root` in the BUILD file of each that is, or in one above them. `# gazelle:tf_kind module` ends this note"),
    )
}

/// `terragrunt run --all` goes into hidden directories, and the scan does not.
fn hidden_units(scan: &Scan) -> Option<Problem> {
    let mut dirs = BTreeSet::new();
    find_hidden_units(&scan.checkout, "", &mut |dir| {
        // Each search also has the directories on the way down.
        if !scan.checkout.directories.contains_key(dir) {
            dirs.insert(dir.to_owned());
        }
    });
    let first = dirs.first()?;
    let is_hidden = |dir: &&str| path::split(dir).1.starts_with('.');
    let hidden = path::ancestors(first).find(is_hidden).unwrap_or(first);
    let named = some_of(&Vec::from_iter(dirs.iter().map(String::as_str)));
    Some(problem!("Terragrunt would run what lies in these directories, but they are hidden and so get no targets: {named}").fix(format!(
        "add each hidden directory, such as {hidden:?}, to the dirs of the discover tag. Listing it in .bazelignore ends this note"
    )))
}

/// Looks into the hidden directories that `checkout` has passed over, in and below `within`.
fn find_hidden_units(checkout: &Checkout, within: &str, found: &mut dyn FnMut(&str)) {
    for dir in checkout.directories.keys().filter(|dir| path::contains(within, dir)) {
        // The scan has reported any directory that cannot be listed.
        for entry in fs_err::read_dir(checkout.top.join(dir)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let hidden = path::child(dir, &name);
            if !name.starts_with('.')
                || !entry.file_type().is_ok_and(|kind| kind.is_dir())
                || [".git", ".terraform", STACK_DIR, TERRAGRUNT_CACHE].contains(&name.as_str())
                || checkout.directories.contains_key(&hidden)
                || checkout.ignored_by(&path::child(&hidden, UNIT_FILE)).is_some()
            {
                continue;
            }
            let inside = checkout.scan_also(&hidden);
            for (dir, directory) in &inside.directories {
                let is_for_terragrunt =
                    directory.files.iter().any(|name| name == UNIT_FILE || name == STACK_FILE);
                if is_for_terragrunt && !directory.directives.excludes(dir) {
                    found(dir);
                }
            }
            find_hidden_units(&inside, &hidden, found);
        }
    }
}

fn some_of(dirs: &[&str]) -> String {
    let named =
        Vec::from_iter(dirs.iter().take(MOST_NAMED).map(|dir| format!("//{dir}"))).join(", ");
    if dirs.len() > MOST_NAMED {
        format!("{named} and {} more", dirs.len() - MOST_NAMED)
    } else {
        named
    }
}
