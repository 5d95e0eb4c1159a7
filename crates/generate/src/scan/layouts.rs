//! Recognises the files with which a root is deployed several times, and suggests the directives for them.

use super::{environments::names_that_fit, files, modules::Scan};
use std::collections::BTreeSet;
use tf_address::path;

const ENV: &str = "{env}";

/// Where variable files lie when they are not below their root.
const SHARED_DIRECTORIES: [&str; 6] =
    ["env", "environments", "envs", "tfvars", "variables", "vars"];

/// A file of such a name, beside those of the environments, is passed to each of them.
pub const FOR_ALL: [&str; 5] = ["base", "common", "defaults", "global", "shared"];

const NO_ENVIRONMENTS: [&str; 7] =
    ["backend", "example", "secrets", "terraform", "tofu", "variables", "vars"];

/// One of these tells a state from the others of its backend.
const STATE_NAMES: [&str; 7] =
    ["address", "key", "name", "path", "prefix", "schema_name", "secret_suffix"];

/// A path with `{env}` in it, from the root.
struct Template {
    text: String,
    environments: BTreeSet<String>,
    /// The names that fit too, but are no environments.
    others: BTreeSet<String>,
}

/// The lines to put in the root's BUILD file, and then what the user has to check.
pub fn suggestion(scan: &Scan, dir: &str) -> Option<String> {
    let module = &scan.modules[dir];
    let files = files_in_reach(scan, dir);
    let best = |is_wanted: fn(&str) -> bool| {
        best_template(scan, dir, files.iter().filter(|file| is_wanted(file)))
    };
    let var_file = best(is_variable_file).filter(|_| !module.source.variables.is_empty());
    let backend_file = best(is_backend_file);
    let Some(first) = var_file.as_ref().or(backend_file.as_ref()) else {
        let directive = "# gazelle:tf_environments <the names of the workspaces>";
        return module.uses_workspace.then(|| directive.to_owned());
    };

    let is_partial = module.source.backend.as_ref().is_some_and(|backend| {
        backend.nested.is_empty()
            && !STATE_NAMES.iter().any(|name| backend.settings.contains_key(*name))
    });
    let (has_workspaces, advice) = if module.uses_workspace || backend_file.is_some() {
        (module.uses_workspace, "")
    } else if is_partial {
        (false, "\nThen give each binary the backend_config or the workspace that you use today")
    } else {
        (true, "\nThis takes each for a workspace. `workspace list` shows whether that is so")
    };

    let mut settings = Vec::from_iter(has_workspaces.then(|| format!("workspace={ENV}")));
    if let Some(Template { text, others, .. }) = &var_file {
        let for_all = others.iter().filter(|name| FOR_ALL.contains(&name.as_str()));
        settings.extend(for_all.map(|name| format!("var_file={}", text.replace(ENV, name))));
        settings.push(format!("var_file={text}"));
    }
    settings.extend(backend_file.iter().map(|file| format!("backend_config_file={}", file.text)));
    let names = if first.others.is_empty() {
        "auto".to_owned()
    } else {
        Vec::from_iter(first.environments.iter().cloned()).join(" ")
    };
    Some(format!(
        "# gazelle:tf_environments {names}\n# gazelle:tf_environment {}{advice}",
        settings.join(" ")
    ))
}

pub fn is_backend_file(file: &str) -> bool {
    let has_settings =
        [".conf", ".config", ".hcl", ".tfvars"].iter().any(|end| file.ends_with(end));
    file.ends_with(".tfbackend") || (has_settings && file.contains("backend"))
}

pub fn is_variable_file(file: &str) -> bool {
    (file.ends_with(".tfvars") || file.ends_with(".tfvars.json")) && !is_backend_file(file)
}

/// The root's own files and those that it may share, by their paths from it.
fn files_in_reach(scan: &Scan, dir: &str) -> Vec<String> {
    let (checkout, is_module) = (&scan.checkout, |dir: &str| scan.modules.contains_key(dir));
    let mut files = files::files_below(checkout, dir, is_module);
    for above in path::ancestors(dir).skip(1).take(2) {
        for shared in SHARED_DIRECTORIES.map(|name| path::child(above, name)) {
            let is_root = scan.modules.get(&shared).is_some_and(|module| module.is_root);
            if !path::contains(&shared, dir) && !is_root {
                let found = files::files_below(checkout, &shared, is_module);
                files.extend(
                    found.iter().map(|file| path::relative(dir, &path::child(&shared, file))),
                );
            }
        }
    }
    files
}

/// The one that fits the most environments.
fn best_template<'a>(
    scan: &Scan,
    dir: &str,
    files: impl Iterator<Item = &'a String>,
) -> Option<Template> {
    let (above, own_name) = path::split(dir);
    // Shared files are often named after the roots that they are for.
    let is_root_name = |name: &str| scan.modules.contains_key(&path::child(above, name));
    let mut texts = BTreeSet::new();
    for file in files.filter(|file| !file.contains(' ')) {
        let (parent, name) = path::split(file);
        let Some((stem, ending)) = name.split_once('.') else { continue };
        texts.insert(path::child(parent, &format!("{ENV}.{ending}")));

        let (grandparent, parent_name) = path::split(parent);
        if matches!(parent_name, "" | "..") || SHARED_DIRECTORIES.contains(&parent_name) {
            continue;
        }
        if stem == own_name {
            texts.insert(path::child(grandparent, &format!("{ENV}/{{dir}}.{ending}")));
        } else if !is_root_name(stem) {
            texts.insert(path::child(grandparent, &format!("{ENV}/{name}")));
        }
    }

    let is_environment = |name: &String| {
        !FOR_ALL.contains(&name.as_str())
            && !NO_ENVIRONMENTS.contains(&name.as_str())
            && !is_root_name(name)
    };
    let templates = texts.into_iter().map(|text| {
        let names = names_that_fit(&scan.checkout, dir, &text.replace("{dir}", own_name));
        let (environments, others) = names.into_iter().partition(is_environment);
        Template { text, environments, others }
    });
    let is_convincing = |template: &Template| {
        // A directory of that name leaves no doubt, even with one environment in it.
        let fewest = if template.text.starts_with("env") { 1 } else { 2 };
        template.environments.len() >= fewest
    };
    // A root's own files say more than those that it may share.
    templates.filter(is_convincing).max_by_key(|template| {
        (
            !template.text.starts_with(".."),
            template.environments.len(),
            template.text.contains("{dir}"),
        )
    })
}
