//! The engine names files from the directory it runs in. The user knows them from the workspace.

use std::collections::HashMap;
use tf_address::path;
use tf_base::{
    console::{self, Stream},
    problem,
};
use tf_deploy::Deployment;
use tf_stage::Captured;

pub struct SourcePaths {
    /// By the path from the root module.
    sources: HashMap<String, String>,
    top: String,
}

impl SourcePaths {
    pub fn of(deployment: &Deployment) -> Self {
        let (manifest, top) = (&deployment.root.manifest, &deployment.stage.top);
        let sources = manifest.files.iter().map(|(stage, key)| {
            (path::relative(&manifest.root, stage), key.source_path().to_owned())
        });
        Self { sources: sources.collect(), top: top.to_string_lossy().into_owned() }
    }

    /// Passes on what the engine printed, with its files renamed.
    pub fn show(&self, printed: &Captured) {
        console::write(Stream::Stdout, &self.rewrite(&printed.stdout));
        console::write(Stream::Stderr, &self.rewrite(&printed.stderr));
        explain_missing_file(&printed.stderr);
    }

    /// Files of remote packages have no place in the workspace, and keep their native names.
    pub fn rename(&self, file: &str) -> String {
        self.sources.get(&file.replace('\\', "/")).map_or(file, String::as_str).to_owned()
    }

    /// Turns absolute paths into the stage into paths from the workspace.
    pub fn without_stage(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.top), "").replace(&self.top, ".")
    }

    /// Renames every `<file> line 3` and `<file>:3` in the engine's text.
    pub fn rewrite(&self, text: &str) -> String {
        let text = self.without_stage(text);
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (end, _) in text.match_indices([':', ' ']) {
            let after =
                text[end..].strip_prefix(':').or_else(|| text[end..].strip_prefix(" line "));
            if !after.is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit())) {
                continue;
            }
            let line = text[copied..end].rfind('\n').map_or(copied, |newline| copied + newline + 1);
            let starts =
                text[line..end].match_indices([' ', '(', '"']).map(|(at, _)| line + at + 1);
            let known = [line]
                .into_iter()
                .chain(starts)
                .find_map(|start| Some((start, self.sources.get(&text[start..end])?)));
            if let Some((start, source)) = known {
                rewritten = rewritten + &text[copied..start] + source;
                copied = end;
            }
        }
        rewritten + &text[copied..]
    }
}

/// The engine cannot know that the file exists, and is merely not declared.
pub fn explain_missing_file(printed: &str) {
    if printed.split_whitespace().collect::<Vec<_>>().join(" ").contains("no file exists at") {
        console::note(
            problem!("the engine sees only the files that are declared")
                .fix("if that file exists, add it to the module's data"),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_places_are_renamed() {
        let sources = [("main.tf", "app/main.tf"), ("../my lib/main.tf", "my lib/main.tf")];
        let paths = SourcePaths {
            sources: sources.map(|(a, b)| (a.to_owned(), b.to_owned())).into(),
            top: "/stage/workspace".to_owned(),
        };
        assert_eq!(
            paths.rewrite("on main.tf line 3, at\n../my lib/main.tf:2,1-4; not main.tf or xmain.tf:1; /stage/workspace/app/x"),
            "on app/main.tf line 3, at\nmy lib/main.tf:2,1-4; not main.tf or xmain.tf:1; app/x"
        );
    }
}
