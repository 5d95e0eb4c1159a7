//! The environments of a root, as the two directives describe them.

use super::{binary_calls, modules::Scan};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Problem, problem};
use tf_config::file_names;
use tf_workspace::{Checkout, EnvironmentNames, EnvironmentTemplate};

const ENV: &str = "{env}";

/// Its files count from the top of the workspace.
#[derive(Clone, Default)]
pub struct Environment {
    pub name: String,
    pub workspace: Option<String>,
    pub var_files: Vec<String>,
    pub backend_config_files: Vec<String>,
}

/// `None` if the root has no environments, and so gets one plain binary.
pub fn of_root(scan: &Scan, dir: &str, problems: &mut Vec<Problem>) -> Option<Vec<Environment>> {
    let (checkout, directives) = (&scan.checkout, &scan.checkout.directories[dir].directives);
    let (names, place) = directives.environments.as_ref()?;
    let by_workspace =
        EnvironmentTemplate { workspace: Some(ENV.to_owned()), ..EnvironmentTemplate::default() };
    let template = directives.environment.as_ref().unwrap_or(&by_workspace);
    let fill =
        |text: &str, name: &str| text.replace("{dir}", directory_name(dir)).replace(ENV, name);
    let files = || template.var_files.iter().chain(&template.backend_config_files);
    let missing = |name: &str| {
        let exists =
            |file: &String| path::join(dir, file).is_some_and(|file| has_file(checkout, &file));
        files().map(|file| fill(file, name)).find(|file| !exists(file))
    };

    // An environment whose files cannot be seen is not gone.
    if let Some(unreadable) =
        files().find_map(|file| unreadable_on_way(checkout, dir, &fill(file, ENV)))
    {
        problems.push(
            problem!(
                "the environments of //{dir} are unknown, because //{unreadable} cannot be read"
            )
            .at(place.clone()),
        );
        return Some(Vec::new());
    }

    let names: BTreeSet<String> = match (names, files().find(|file| file.contains(ENV))) {
        (EnvironmentNames::Listed(names), _) => names.iter().cloned().collect(),
        (EnvironmentNames::Auto, Some(file)) => {
            let found = names_that_fit(checkout, dir, &fill(file, ENV));
            let complete: BTreeSet<_> =
                found.into_iter().filter(|name| missing(name).is_none()).collect();
            if complete.is_empty() {
                return None;
            }
            complete
        }
        (EnvironmentNames::Auto, None) => {
            problems.push(
                problem!("gazelle:tf_environments auto finds environments by their files, but none is named")
                    .at(place.clone())
                    .fix(format!("list the names, or add a line such as # gazelle:tf_environment var_file={ENV}.tfvars")),
            );
            BTreeSet::new()
        }
    };

    let mut environments = Vec::new();
    for name in names {
        if let Some(file) = missing(&name) {
            problems.push(
                problem!("//{dir} gets no binary for {name}, because {file} does not exist there, or git ignores it")
                    .at(place.clone())
                    .fix(format!("add the file, or give //{dir} a tf_environments directive of its own. With auto, each root gets those that it has")),
            );
            continue;
        }
        let paths = |files: &[String]| {
            files.iter().filter_map(|file| path::join(dir, &fill(file, &name))).collect()
        };
        environments.push(Environment {
            workspace: template.workspace.as_ref().map(|workspace| fill(workspace, &name)),
            var_files: paths(&template.var_files),
            backend_config_files: paths(&template.backend_config_files),
            name,
        });
    }
    let has_own_state = template
        .workspace
        .iter()
        .chain(&template.backend_config_files)
        .any(|text| text.contains(ENV))
        || !scan.modules[dir].source.early_variables().is_empty();
    let shares_state = |environment: &&Environment| !is_set_apart(scan, dir, &environment.name);
    if !has_own_state && environments.iter().filter(shares_state).count() > 1 {
        problems.push(
            problem!("these environments differ only in their variables, so they share one state and would undo each other")
                .at(place.clone())
                .fix(format!("add workspace={ENV} or a backend_config_file to gazelle:tf_environment, or give each binary a backend_config yourself")),
        );
    }
    Some(environments)
}

/// Whether the user's own attribute or macro may give an environment a state of its own.
fn is_set_apart(scan: &Scan, dir: &str, name: &str) -> bool {
    let directory = &scan.checkout.directories[dir];
    if directory
        .directives
        .mapped_kinds
        .contains_key(&format!("{}_binary", scan.modules[dir].engine))
    {
        return true;
    }
    directory.statements().iter().any(|statement| {
        let attributes = ["backend_config", "backend_config_files", "env", "workspace"];
        statement.name().is_some_and(|own| own == name || own == format!("{name}.run"))
            && binary_calls::own_arguments(statement).iter().any(|own| attributes.contains(&&**own))
    })
}

fn directory_name(dir: &str) -> &str {
    if dir.is_empty() { "root" } else { path::split(dir).1 }
}

/// A directory that could not be read, and that may hold a file of the template.
fn unreadable_on_way<'a>(checkout: &'a Checkout, dir: &str, template: &str) -> Option<&'a str> {
    let whole = path::join(dir, template)?;
    let wanted = Vec::from_iter(path::split(&whole).0.split('/'));
    checkout.unreadable_directories().find(|unreadable| {
        let parts = Vec::from_iter(unreadable.split('/'));
        parts.len() <= wanted.len()
            && parts
                .iter()
                .zip(&wanted)
                .all(|(part, wanted)| part == wanted || wanted.contains(ENV))
    })
}

pub fn has_file(checkout: &Checkout, file: &str) -> bool {
    let (dir, name) = path::split(file);
    match checkout.directories.get(dir) {
        Some(directory) => directory.files.iter().any(|other| other == name),
        // It may lie in a hidden directory, or behind a link.
        None => checkout.top.join(file).is_file() && checkout.ignored_by(file).is_none(),
    }
}

/// The names with which a file exists. `template` counts from `dir`.
pub fn names_that_fit(checkout: &Checkout, dir: &str, template: &str) -> BTreeSet<String> {
    let Some(whole) = path::join(dir, template) else { return BTreeSet::new() };
    let Some((before, after)) = whole.split_once(ENV) else { return BTreeSet::new() };
    let (start, prefix) = path::split(before);
    let rest_of_name = after.split('/').next().unwrap_or("").split(ENV).next().unwrap_or("");
    let entries = fs_err::read_dir(checkout.top.join(start)).into_iter().flatten().flatten();
    let mut names = BTreeSet::new();
    for entry in entries {
        let entry = entry.file_name().to_string_lossy().into_owned();
        let Some(rest) = entry.strip_prefix(prefix) else { continue };
        let ends = rest.match_indices(rest_of_name).map(|(end, _)| &rest[..end]);
        for name in ends.filter(|name| EnvironmentNames::is_name(name)) {
            let file = whole.replace(ENV, name);
            // The engine loads these for every environment.
            let is_shared = path::split(&file).0 == dir
                && !file_names::auto_variables(&[path::split(&file).1.to_owned()]).is_empty();
            if has_file(checkout, &file) && !is_shared {
                names.insert(name.to_owned());
            }
        }
    }
    names
}
