//! The directories whose whole content some module deploys. A BUILD file in one would be deployed too.

use crate::{globs, scan::Scan};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::Place;

/// By the directory in which each starts to look.
pub struct Collectors(BTreeMap<String, Vec<Collector>>);

struct Collector {
    /// That of a `fileset`.
    pattern: Option<String>,
    /// False for a string that only names the directory, as the path of a chart or of a build context does.
    is_certain: bool,
    place: Place,
}

impl Collectors {
    pub fn of(scan: &Scan) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (dir, module) in &scan.modules {
            let mut add =
                |written: &str, pattern: Option<String>, is_certain: bool, place: &Place| {
                    let Some(start) =
                        path::join(dir, written).filter(|_| !written.starts_with(['/', '~']))
                    else {
                        return;
                    };
                    // `${path.module}/..` is only a way to reach the rest of the checkout.
                    if is_certain || !path::contains(&start, dir) {
                        all.entry(start).or_default().push(Collector {
                            pattern,
                            is_certain,
                            place: place.clone(),
                        });
                    }
                };
            for archive in
                module.archives.iter().filter(|archive| !archive.excludes.contains("BUILD"))
            {
                add(&archive.dir, None, true, &archive.place);
            }
            for reach in &module.reaches {
                let Some(written) = reach.path.as_deref() else { continue };
                match &reach.pattern {
                    Some(pattern) => {
                        let (start, rest) = path::split_pattern(pattern);
                        add(
                            &path::child(written, start),
                            Some(rest.to_owned()),
                            reach.is_exact,
                            &reach.place,
                        );
                    }
                    // The same string is seen inside a call of `fileset`, whose pattern says more.
                    None if module
                        .reaches
                        .iter()
                        .any(|other| other.pattern.is_some() && other.path == reach.path) => {}
                    None if !reach.is_read => add(written, None, false, &reach.place),
                    None => {}
                }
            }
        }
        Self(all)
    }

    pub fn may_take_build_file(&self, dir: &str) -> bool {
        self.of_build_file(dir).next().is_some()
    }

    /// The place of an archive or a `fileset` that would take in a BUILD file in `dir`.
    pub fn takes_build_file(&self, dir: &str) -> Option<&Place> {
        let certain = self.of_build_file(dir).find(|collector| collector.is_certain)?;
        Some(&certain.place)
    }

    fn of_build_file<'a>(&'a self, dir: &str) -> impl Iterator<Item = &'a Collector> + use<'a> {
        let (file, mut found) = (path::child(dir, "BUILD.bazel"), Vec::new());
        for (start, collectors) in
            path::ancestors(dir).filter_map(|start| self.0.get_key_value(start))
        {
            let name = path::below(start, &file).unwrap_or("");
            let finds =
                |pattern: &String| globs::matcher(pattern).is_some_and(|glob| glob.is_match(name));
            found.extend(
                collectors.iter().filter(|collector| collector.pattern.as_ref().is_none_or(finds)),
            );
        }
        found.into_iter()
    }
}
