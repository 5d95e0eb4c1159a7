//! Finds out what each remote module could move to, for `lock -- -outdated`.

use super::{
    closure::{CONCURRENT_LOOKUPS, Question},
    first_pin, git,
    location::Located,
    pinner::{Hosts, Pinner},
};
use crate::{
    net::Network,
    pins::{Pin, RecordedCall, module_name},
    step::{StepResult, settled},
};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::{GitSource, ModuleConstraint, ModuleSource, Package, RegistryModule, Version};
use tf_base::parallel;
use tf_protocol::outdated::{Kind, Row};

/// The newest that fits, and the newest of all.
type Newer = (Option<String>, Option<String>);

/// `users` has each call with the directories that lead to it.
pub fn rows(pinner: &Pinner, users: BTreeMap<Question, BTreeSet<String>>) -> StepResult<Vec<Row>> {
    let rows =
        parallel::map(&Vec::from_iter(users), CONCURRENT_LOOKUPS, |((hosts, call), dirs)| {
            row(pinner, *hosts, call, dirs)
        });
    rows.into_iter().filter_map(Result::transpose).collect()
}

fn row(
    pinner: &Pinner,
    hosts: Hosts,
    call: &RecordedCall,
    dirs: &BTreeSet<String>,
) -> StepResult<Option<Row>> {
    let (network, constraint) = (pinner.network, call.version.as_deref());
    let (mut row, newer) = match ModuleSource::parse(call.source.expose(), hosts.default) {
        Ok(ModuleSource::Registry { module, .. }) => {
            let module = pinner.with_real_host(module, constraint, hosts)?;
            let pinned = pinner.pinned_version(&module, constraint)?;
            let row = Row::new(Kind::Module, module.to_string(), pinned);
            (row, in_registry(network, &module, constraint))
        }
        Ok(ModuleSource::Remote(location)) => {
            let key = location.package.key();
            let pin = pinner.known()?.packages.get(&key).map(|record| &record.pin);
            let name = module_name(&key);
            let pinned = pin.and_then(|pin| shown(&location.package, pin));
            (Row::new(Kind::Module, name, pinned), at_address(network, &location.package))
        }
        // The call's own failure is reported.
        Ok(ModuleSource::Local(_)) | Err(_) => return Ok(None),
    };
    match settled(newer)? {
        Ok(newer) => (row.fitting, row.newest) = newer,
        Err(problem) => row.error = Some(problem.text()),
    }
    row.used_by = dirs.iter().map(|dir| format!("//{dir}")).collect();
    Ok(Some(row))
}

fn in_registry(
    network: &Network,
    module: &RegistryModule,
    constraint: Option<&str>,
) -> StepResult<Newer> {
    let v_pins_prerelease = network.engine.dialect().v_pins_prerelease;
    let constraint = constraint.map(|text| ModuleConstraint::parse(text, v_pins_prerelease));
    let constraint = constraint.transpose()?.unwrap_or_default();
    let offered = network.module_versions(module)?;
    let fitting = constraint.best(&offered);
    let newest = ModuleConstraint::default().best(&offered).max(fitting);
    Ok((fitting.map(Version::to_string), newest.map(Version::to_string)))
}

fn at_address(network: &Network, package: &Package) -> StepResult<Newer> {
    match package {
        Package::Git(source) => in_git(network, source),
        Package::Archive { .. } => Ok((None, None)),
        // These tell what is there now only by handing it over.
        Package::Redirect(_) | Package::ForEngine(_) => {
            let located = Located::written(network, package.clone())?;
            let now = shown(package, &first_pin::pin(network, &located, "a module")?);
            if package.is_published_archive() {
                // An upgrade of all would not move it.
                return Ok((None, now));
            }
            Ok((now, newest_oci_tag(network, package)?))
        }
    }
}

fn newest_oci_tag(network: &Network, package: &Package) -> StepResult<Option<String>> {
    let Package::ForEngine(source) = package else { return Ok(None) };
    let Some((repository, own)) = source.oci_tag() else { return Ok(None) };
    let tags = network.oci_tags(repository)?;
    Ok(newest_in_series(tags.iter(), Some(own)).map(|tag| format!("tag={tag}")))
}

/// What fits is the commit that the ref names now.
fn in_git(network: &Network, source: &GitSource) -> StepResult<Newer> {
    let git::Refs { commit, tags } = git::list_refs(network, source)?;
    let reference = source.reference.as_deref().unwrap_or("HEAD");
    // A ref that the remote does not list is a commit, which cannot move.
    let fitting = commit.map(|commit| at_commit(reference, &commit));
    let own_tag = tags.iter().find(|(tag, _)| {
        reference
            .strip_suffix(tag)
            .is_some_and(|start| ["", "tags/", "refs/tags/"].contains(&start))
    });
    let newest = newest_in_series(tags.iter().map(|(tag, _)| tag), own_tag.map(|(tag, _)| &**tag));
    let newest = tags.iter().find(|(tag, _)| Some(tag) == newest);
    Ok((fitting, newest.map(|(tag, commit)| at_commit(tag, commit))))
}

/// The highest tag that is named like `own`, such as `vpc-v2.0.0` for `vpc-v1.2.0`.
fn newest_in_series<'a>(
    tags: impl Iterator<Item = &'a String>,
    own: Option<&str>,
) -> Option<&'a String> {
    let own_series = own.and_then(split_tag).map_or("", |(series, _)| series);
    let releases = tags.filter_map(|tag| {
        let (series, version) = split_tag(tag)?;
        let is_candidate = series == own_series && (!version.is_prerelease() || own == Some(tag));
        is_candidate.then_some((version, tag))
    });
    releases.max().map(|(_, tag)| tag)
}

/// What comes before the version in a tag, and the version.
fn split_tag(tag: &str) -> Option<(&str, Version)> {
    let after_marks = tag.match_indices(['-', '/', '_', '@']).map(|(at, _)| at + 1);
    let mut starts = [0].into_iter().chain(after_marks);
    starts.find_map(|at| Some((&tag[..at], Version::parse_lenient(&tag[at..]).ok()?)))
}

fn shown(package: &Package, pin: &Pin) -> Option<String> {
    let name = pin.name()?;
    Some(match package {
        Package::Git(source) => at_commit(source.reference.as_deref().unwrap_or("HEAD"), name),
        _ => {
            let key = package.key();
            let query = key.split('#').next().and_then(|key| key.split_once('?'));
            let start: String = name.chars().take(14).collect();
            match query {
                // A whole digest would make the table too wide to read.
                Some((_, query)) if query.starts_with("digest=") => {
                    query.chars().take(26).collect()
                }
                Some((_, query)) => format!("{query}@{start}"),
                None => start,
            }
        }
    })
}

fn at_commit(reference: &str, commit: &str) -> String {
    let short: String = commit.chars().take(7).collect();
    if commit.starts_with(reference) { short } else { format!("{reference}@{short}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_a_series_and_a_version() {
        let split = |tag| split_tag(tag).map(|(series, version)| format!("{series}|{version}"));
        assert_eq!(split("v1.2.3").unwrap(), "|1.2.3");
        assert_eq!(split("s3-bucket/v2.0.0-rc1").unwrap(), "s3-bucket/|2.0.0-rc1");
        assert_eq!(split("stable"), None);
    }
}
