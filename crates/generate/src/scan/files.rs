//! Lists the files that the scan of a checkout has found.

use tf_address::path;
use tf_protocol::names;
use tf_workspace::Checkout;

/// Not even a module that names such a file gets it.
pub fn is_never_declared(file: &str) -> bool {
    names::is_named_like_state(file)
        || file.contains([':', '\\'])
        || matches!(path::split(file).1, "BUILD" | "BUILD.bazel")
}

/// The files in `dir` and below, by their path from there, down to each directory that `is_boundary`.
pub fn files_below(
    checkout: &Checkout,
    dir: &str,
    is_boundary: impl Fn(&str) -> bool,
) -> Vec<String> {
    let in_dir = |below: &str| {
        checkout.directories[below]
            .files
            .iter()
            .map(|name| path::child(below, name))
            .collect::<Vec<_>>()
    };
    let mut files = Vec::new();
    for below in dirs_below(checkout, dir, &is_boundary) {
        files.extend(in_dir(below));
        // Bazel follows a link to a directory, as far as that is no package.
        for (name, real) in &checkout.directories[below].links {
            if let Some(real) = real.as_ref().filter(|real| !is_boundary(real)) {
                let link = path::child(below, name);
                let linked = dirs_below(checkout, real, &is_boundary).into_iter().flat_map(in_dir);
                files.extend(linked.map(|file| path::child(&link, &path::relative(real, &file))));
            }
        }
    }
    files.iter().map(|file| path::relative(dir, file)).collect()
}

pub fn dirs_below<'a>(
    checkout: &'a Checkout,
    dir: &str,
    is_boundary: impl Fn(&str) -> bool,
) -> Vec<&'a str> {
    let candidates = checkout
        .directories
        .range(dir.to_owned()..)
        .map(|(name, _)| name.as_str())
        .take_while(|name| name.starts_with(dir));
    candidates
        .filter(|name| {
            path::contains(dir, name)
                && !path::ancestors(name).take_while(|above| *above != dir).any(&is_boundary)
        })
        .collect()
}
