//! `//terraform:generate`: writes the BUILD files that are ours, and says what the others lack.

use super::{
    binaries::Binaries,
    build_file::{self, Merged},
    copies, ignored_file,
};
use crate::{
    decide::{self, packages::Packages, targets::Targets},
    rule::{Rule, Writer},
    scan::{
        Findings,
        existing::{HEADER, split_at_header},
        hints,
        modules::Scan,
    },
};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Problem, Result, console, files, problem, text};
use tf_protocol::{Engine, names::IGNORE_PATTERNS_FILE};
use tf_workspace::Directory;

/// A file's path, and its new text or `None` to delete it.
type Change = (String, Option<String>);

pub fn build_files(findings: &Findings, engine: Engine, is_check: bool) -> Result<i32> {
    let Findings { scan, units, existing, .. } = findings;
    let directories = &scan.checkout.directories;
    let Targets {
        mut packages,
        mut problems,
        mut warnings,
        unsure,
        unknown_versions,
        binary_settings,
        ..
    } = decide::targets(findings, Writer::Generate);
    problems.extend(BTreeSet::from_iter(unknown_versions.values().cloned()));
    let has_targets = packages.rules.values().any(|rules| !rules.is_empty());
    if has_targets {
        packages.rules.entry(String::new()).or_default();
    }

    let mut changes = Vec::new();
    let abandoned = packages.abandoned.iter().map(|dir| (dir, &[][..]));
    for (dir, rules) in packages.rules.iter().map(|(dir, rules)| (dir, &rules[..])).chain(abandoned)
    {
        let directory = &directories[dir];
        let deployed = packages.collectors.takes_build_file(dir).map(|place| {
            let file = path::child(dir, "BUILD.bazel");
            problem!("{file} would become part of what is deployed from here")
                .at(place.clone())
                .fix(format!("add **/BUILD.bazel to the archive's excludes, or narrow the fileset's pattern. To accept the change, create an empty {file}"))
        });
        if directory.build_file.is_none() {
            warnings.extend(ignored_by_git(scan, dir));
        }
        let (name, old) = directory
            .build_file
            .as_ref()
            .map_or(("BUILD.bazel", None), |(name, text)| (name, Some(text)));
        let (file, mut new) = (path::child(dir, name), old.cloned());
        match old {
            _ if unknown_versions.contains_key(dir) => {}
            Some(_) if unsure.contains(dir) => {}
            // A new binary might lack a plan check that the broken directive was to give it.
            None if directory.directives.has_errors => {}
            Some(_) if !existing[dir].is_editable => {
                problems.extend(advice(&file, rules, directory))
            }
            Some(text) if rules.is_empty() && split_at_header(text).is_none() => {}
            None if deployed.is_some() => problems.extend(deployed),
            _ => match merged(&file, directory, rules, has_targets && dir.is_empty()) {
                Ok(text) => new = text,
                Err(problem) => problems.push(problem),
            },
        }
        let settings = binary_settings.get(dir).map_or(&[][..], Vec::as_slice);
        let binaries = Binaries { findings, dir, settings, writer: Writer::Generate };
        let new = new.map(|text| binaries.update(&text, &mut problems));
        if new.as_ref() != old {
            changes.push((file, new));
        }
    }
    if has_targets {
        changes.extend(update_ignored_file(scan, &packages).unwrap_or_else(|problem| {
            problems.push(problem);
            None
        }));
    }

    match copies::ignore(findings) {
        Ok(new) => changes.extend(new.map(|new| (copies::FILE.to_owned(), Some(new)))),
        Err(problem) => problems.push(problem),
    }
    changes.extend(units.locks.iter().map(|(file, text)| (file.clone(), Some(text.clone()))));
    scan.checkout.check_git()?;
    let changes = encode(scan, changes, &mut problems)?;

    warnings.iter().collect::<BTreeSet<_>>().into_iter().for_each(console::warn);
    hints::waived_checks(scan).iter().for_each(console::note);
    hints::new_templates(units).iter().for_each(console::note);
    if !is_check {
        hints::of(scan).iter().for_each(console::note);
    }
    for (file, content) in &changes {
        match content {
            _ if is_check => console::print(format_args!("out of date: {file}")),
            Some(content) => files::replace(&scan.checkout.top.join(file), content)?,
            None => fs_err::remove_file(scan.checkout.top.join(file))?,
        }
    }
    let roots = scan.modules.values().filter(|module| module.is_root).count();
    let verb = if is_check { "to change" } else { "changed" };
    let counts = [("units", units.evaluated.len()), ("templates", units.templates.len())];
    let counts = counts.iter().filter(|(_, count)| *count > 0);
    let units = String::from_iter(counts.map(|(what, count)| format!("{what}: {count}, ")));
    console::note(format_args!(
        "{units}roots: {roots}, libraries: {}, files {verb}: {}",
        scan.modules.len() - roots,
        changes.len()
    ));
    Problem::check(problems)?;
    if is_check && !changes.is_empty() {
        return Err(problem!("the BUILD files are out of date")
            .fix(format!("bazel run @rules_terraform//{engine}:generate")));
    }
    Ok(0)
}

/// Gives each new text the line ends of its file. A file that would lose a byte is left out.
fn encode(
    scan: &Scan,
    changes: Vec<Change>,
    problems: &mut Vec<Problem>,
) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    let mut encoded = Vec::new();
    for (file, new) in changes {
        let old = files::read_if_present(&scan.checkout.top.join(&file))?.unwrap_or_default();
        // Bazel refuses a byte order mark.
        let old = text::without_bom(&old);
        match new.map(|new| text::encode_like(&file, old, &new)).transpose() {
            Ok(content) => encoded.push((file, content)),
            Err(problem) => problems.push(problem),
        }
    }
    Ok(encoded)
}

fn ignored_by_git(scan: &Scan, dir: &str) -> Option<Problem> {
    let file = path::child(dir, "BUILD.bazel");
    let line = scan.checkout.ignored_by(&file)?;
    Some(
        problem!("git ignores {file}")
            .at(line)
            .fix(format!("git add --force {}", console::shell_word(&file))),
    )
}

/// The file's new text, or `None` if it is not needed. The top is, because the other files load from it.
fn merged(
    file: &str,
    directory: &Directory,
    rules: &[Rule],
    is_loaded_from: bool,
) -> Result<Option<String>, Problem> {
    let old = directory.build_file.as_ref().map_or("", |(_, text)| text);
    let left_alone = |why: String| Problem::new(format!("{file} {why}, so it was left alone"));
    let Merged { text: new, dropped, clashes } =
        build_file::merge(old, rules, &directory.directives).ok_or_else(|| {
            left_alone("has an unclosed string or bracket".to_owned()).fix("mend it")
        })?;
    if let Some(name) = clashes.first() {
        return Err(left_alone(format!("has a target of your own under the generated name {name:?}"))
            .fix("rename or delete that target, or put `# keep` above it to use it in place of the generated one"));
    }
    if !dropped.is_empty() {
        console::note(format_args!(
            "{file} loses {}; a `# keep` comment keeps what is yours",
            dropped.join(", ")
        ));
    }
    Ok((new.trim_end() != HEADER || is_loaded_from).then_some(new))
}

/// A BUILD file with a module of its own is taken to be complete, except for the files others need.
fn advice(file: &str, rules: &[Rule], directory: &Directory) -> Option<Problem> {
    let names: Vec<_> =
        directory.statements().iter().filter_map(|statement| statement.name()).collect();
    let has_module = rules.first().is_some_and(|module| names.contains(&module.name));
    let missing = rules
        .iter()
        .filter(|rule| !names.contains(&rule.name) && (!has_module || rule.kind == "filegroup"));
    let wanted =
        build_file::merge("", &missing.cloned().collect::<Vec<_>>(), &directory.directives)?.text;
    let wanted = Some(wanted.strip_prefix(HEADER)?.trim()).filter(|wanted| !wanted.is_empty())?;
    let problem = Problem::new(format!(
        "{file} was written by hand, so it is left alone, and it lacks targets"
    ));
    Some(problem.fix(format!(
        "mark the srcs, data and deps that must stay with `# keep`, make this its first line, and run again:\n{HEADER}\nOr add these yourself:\n{wanted}"
    )))
}

fn update_ignored_file(scan: &Scan, packages: &Packages) -> Result<Option<Change>, Problem> {
    let new = ignored_file::text(&scan.checkout, packages);
    match files::read_text_if_present(&scan.checkout.top.join(IGNORE_PATTERNS_FILE))? {
        Some(old) if !old.starts_with(ignored_file::FIRST_LINE) => {
            Err(problem!("{IGNORE_PATTERNS_FILE} was written by hand, but the name is needed")
                .fix("rename it"))
        }
        Some(old) if old == new => Ok(None),
        _ => Ok(Some((IGNORE_PATTERNS_FILE.to_owned(), Some(new)))),
    }
}
