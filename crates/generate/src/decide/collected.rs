//! The directories whose whole content some module deploys. A BUILD file in one would be deployed too.

use crate::scan::modules::Scan;
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::Place;
use tf_repo::directories::ANY;

/// By the directory in which each starts to look.
pub struct Collectors(BTreeMap<String, Vec<Collector>>);

struct Collector {
    /// That of a `fileset`.
    pattern: Option<String>,
    /// The patterns of what an archive leaves out.
    excludes: Vec<String>,
    /// False for a string that only names the directory, as the path of a chart or of a build context does.
    is_certain: bool,
    place: Place,
}

impl Collector {
    fn new(pattern: Option<&str>, is_certain: bool, place: &Place) -> Self {
        Self {
            pattern: pattern.map(str::to_owned),
            excludes: Vec::new(),
            is_certain,
            place: place.clone(),
        }
    }

    /// `file` counts from the directory in which it starts to look.
    fn takes(&self, file: &str) -> bool {
        let fits = |pattern: &String, name: &str| {
            tf_base::glob::matcher(pattern).is_ok_and(|glob| glob.is_match(name))
        };
        let is_excluded = path::ancestors(file)
            .any(|part| self.excludes.iter().any(|pattern| fits(pattern, part)));
        !is_excluded && self.pattern.as_ref().is_none_or(|pattern| fits(pattern, file))
    }
}

impl Collectors {
    pub fn of(scan: &Scan) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (dir, module) in &scan.modules {
            let mut add = |written: &str, collector: Collector| {
                let start = path::join(dir, written).filter(|_| !written.starts_with(['/', '~']));
                // `${path.module}/..` is only a way to reach the rest of the checkout.
                if let Some(start) =
                    start.filter(|start| collector.is_certain || !path::contains(start, dir))
                {
                    all.entry(start).or_default().push(collector);
                }
            };
            for archive in &module.archives {
                let strings = archive.excludes.split('"').skip(1).step_by(2);
                let excludes = strings.map(str::to_owned).collect();
                add(
                    &archive.dir,
                    Collector { excludes, ..Collector::new(None, true, &archive.place) },
                );
            }
            // A workspace may be named after any directory that is there.
            for reach in module.varying_reaches.iter().filter(|_| module.uses_workspace) {
                let Some((written, pattern)) = reach.path.as_ref().zip(reach.pattern.as_ref())
                else {
                    continue;
                };
                let whole = path::child(written, pattern).replace(ANY, "*");
                let (start, rest) = path::split_pattern(&whole);
                if path::join(dir, start).is_some_and(|start| !path::contains(&start, dir)) {
                    add(start, Collector::new(Some(rest), true, &reach.place));
                }
            }
            for reach in &module.reaches {
                let Some(written) = reach.path.as_deref() else { continue };
                match &reach.pattern {
                    Some(pattern) => {
                        let (start, rest) = path::split_pattern(pattern);
                        add(
                            &path::child(written, start),
                            Collector::new(Some(rest), reach.is_exact, &reach.place),
                        );
                    }
                    // The same string is seen inside a call of `fileset`, whose pattern says more.
                    None if module
                        .reaches
                        .iter()
                        .any(|other| other.pattern.is_some() && other.path == reach.path) => {}
                    None if !reach.is_read => {
                        add(written, Collector::new(None, false, &reach.place))
                    }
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
            found.extend(collectors.iter().filter(|collector| collector.takes(name)));
        }
        found.into_iter()
    }
}
