//! Points out layouts for which a directive would give better targets.

use crate::{environments::names_that_fit, globs, scan::Scan};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::{Problem, problem};
use tf_config::file_names;
use tf_protocol::names::is_named_like_state;

/// More would bury the rest of what is said.
const MOST_NAMED: usize = 8;

/// Where variable files lie when they are not below their root.
const SHARED_DIRECTORIES: [&str; 6] =
    ["env", "environments", "envs", "tfvars", "variables", "vars"];

pub fn of(scan: &Scan) -> Vec<Problem> {
    let mut by_directives = BTreeMap::<_, Vec<_>>::new();
    for (dir, _) in scan.modules.iter().filter(|(_, module)| module.is_root) {
        if scan.checkout.directories[dir].directives.environments.is_none()
            && let Some(directives) = environment_directives(scan, dir)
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
    hints.extend(deployed_without_backend(scan));
    hints
}

fn environment_directives(scan: &Scan, dir: &str) -> Option<String> {
    let var_file = best_template(scan, dir, &[".tfvars", ".tfvars.json"]);
    let backend_file = best_template(scan, dir, &[".tfbackend"]);
    let uses_workspace = scan.modules[dir].uses_workspace;
    let mut settings = Vec::new();
    if uses_workspace || backend_file.is_none() {
        settings.push("workspace={env}".to_owned());
    }
    settings.extend(var_file.iter().map(|file| format!("var_file={file}")));
    settings.extend(backend_file.iter().map(|file| format!("backend_config_file={file}")));
    if var_file.is_some() || backend_file.is_some() {
        Some(format!(
            "# gazelle:tf_environments auto\n# gazelle:tf_environment {}",
            settings.join(" ")
        ))
    } else if uses_workspace {
        Some("# gazelle:tf_environments <the names of the workspaces>".to_owned())
    } else {
        None
    }
}

/// The path with `{env}` in it that fits the most files with one of these endings, if two or more.
fn best_template(scan: &Scan, dir: &str, endings: &[&str]) -> Option<String> {
    let (checkout, is_module) = (&scan.checkout, |dir: &str| scan.modules.contains_key(dir));
    let mut files = globs::files_below(checkout, dir, is_module);
    for above in path::ancestors(dir).skip(1).take(2) {
        for shared in SHARED_DIRECTORIES.map(|name| path::child(above, name)) {
            if !path::contains(&shared, dir) && !is_module(&shared) {
                let found = globs::files_below(checkout, &shared, is_module);
                files.extend(
                    found.iter().map(|file| path::relative(dir, &path::child(&shared, file))),
                );
            }
        }
    }
    let mut templates = BTreeSet::new();
    for file in files.iter().filter(|file| endings.iter().any(|ending| file.ends_with(ending))) {
        let (parent, name) = path::split(file);
        let (_, rest) = name.split_once('.')?;
        templates.insert(path::child(parent, &format!("{{env}}.{rest}")));
        if !matches!(path::split(parent).1, "" | "..") {
            templates.insert(path::child(path::split(parent).0, &format!("{{env}}/{name}")));
        }
    }
    let counted =
        templates.into_iter().filter(|template| !template.contains(' ')).map(|template| {
            // A root's own files say more than those that it may share.
            (!template.starts_with(".."), names_that_fit(checkout, dir, &template).len(), template)
        });
    counted.filter(|(_, count, _)| *count > 1).max().map(|(_, _, template)| template)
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

fn some_of(dirs: &[&str]) -> String {
    let named =
        Vec::from_iter(dirs.iter().take(MOST_NAMED).map(|dir| format!("//{dir}"))).join(", ");
    if dirs.len() > MOST_NAMED {
        format!("{named} and {} more", dirs.len() - MOST_NAMED)
    } else {
        named
    }
}
