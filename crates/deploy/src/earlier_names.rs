//! The addresses at which a root's state lies if its key has the repository's names in it, and 8c1a7e4
//! has applied it. That release gave the stage's names in their place, as in `workspace/app`.

use crate::Deployment;
use serde_json::{Map, Value};
use std::{collections::BTreeSet, path::Path};
use tf_base::files;

/// The settings that tell states apart within one bucket, server or directory. No other is varied, so
/// that no request goes anywhere new.
const KEY_SETTINGS: [&str; 6] =
    ["address", "key", "path", "prefix", "schema_name", "secret_suffix"];

impl Deployment<'_> {
    pub(crate) fn may_use_repository_names(&self) -> bool {
        let asks_for_top = |text: &String| text.contains("repo_root") || text.contains("rev-parse");
        self.mirrored.configuration_needs_names
            || (self.driver.is_a_program() && self.declared.texts_nearby().iter().any(asks_for_top))
    }

    /// The backend's `settings` as they may have been. The value does not tell which of its parts came
    /// from a name, so there is one for each guess.
    pub(crate) fn settings_with_earlier_names(
        &self,
        settings: &Map<String, Value>,
    ) -> Vec<Map<String, Value>> {
        let (checkout, mut found) = (self.root.launch.workspace().unwrap_or_default(), Vec::new());
        let checkout = files::slashed(&checkout);
        for name in KEY_SETTINGS {
            let Some(value) = settings.get(name).and_then(Value::as_str) else { continue };
            // A path in the checkout was the real one then too.
            let rest = value.strip_prefix(&checkout).unwrap_or(value);
            for earlier in variants(rest, &self.renamings()) {
                let earlier = format!("{}{earlier}", &value[..value.len() - rest.len()]);
                let mut all = settings.clone();
                all.insert(name.to_owned(), earlier.into());
                found.push(all);
            }
        }
        found
    }

    /// Each native name, and what the release gave for it.
    fn renamings(&self) -> Vec<(String, String)> {
        let (stage, repository) = (&self.stage, self.stage.repository_top());
        let name = |dir: &Path| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut pairs = vec![(name(&stage.top), name(stage.fixed_top()))];
        if let Ok(below) = stage.top.strip_prefix(repository)
            && repository != stage.top
        {
            pairs.insert(0, (files::slashed(below), name(stage.fixed_top())));
            pairs.push((name(repository), name(&stage.fixed_top().with_file_name(""))));
        }
        pairs.retain(|(native, earlier)| native != earlier);
        pairs
    }
}

/// Each way to replace one whole occurrence of each name, or none. The host of a URL stays.
fn variants(value: &str, renamings: &[(String, String)]) -> BTreeSet<String> {
    let after_scheme = value.find("://").map(|at| at + 3);
    let start =
        after_scheme.map_or(0, |at| value[at..].find('/').map_or(value.len(), |end| at + end));
    let mut all = BTreeSet::from([value.to_owned()]);
    for (native, earlier) in renamings {
        for text in all.clone() {
            for (at, _) in text.match_indices(native.as_str()).filter(|(at, _)| *at >= start) {
                let (before, after) = (&text[..at], &text[at + native.len()..]);
                if !before.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric)
                {
                    all.insert(format!("{before}{earlier}{after}"));
                }
            }
        }
    }
    all.remove(value);
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_names_outside_a_host_are_replaced() {
        let renamings = [("ws".to_owned(), "workspace".to_owned())];
        let variants = super::variants("https://ws.test/aws/ws/ws-app", &renamings);
        assert_eq!(
            Vec::from_iter(variants),
            ["https://ws.test/aws/workspace/ws-app", "https://ws.test/aws/ws/workspace-app"]
        );
    }
}
