//! A root that has a target is changed only through that, since only there do its own checks run.

use crate::{Deployment, HookCall};
use std::path::Path;
use tf_base::{Result, files, problem};
use tf_protocol::{Engine, names::VALUES_FILE};
use tf_workspace::{Checkout, UNIT_RULE, starlark};

/// What marks a directory that stack files copy. Each of its copies has a target.
const TEMPLATE_RULE: &str = "terragrunt_template";

impl Deployment<'_> {
    /// For a call outside the root's own working directory.
    ///
    /// The path of a copy that Terragrunt has made does not tell whose it is. But it holds the BUILD file.
    pub(super) fn refuse_change_of_other_root(&self, call: &HookCall, what: &str) -> Result<()> {
        let dir = fs_err::canonicalize(&call.dir)?;
        let original = self.stage.original_of(&dir).unwrap_or_else(|| dir.clone());
        let top = self.root.launch.workspace();
        let package = top.as_ref().and_then(|top| original.strip_prefix(top).ok());
        let package = package.map(files::slashed);
        if package.as_ref() == Some(&self.declared.dir) {
            return Ok(());
        }
        let package = package.filter(|_| original.exists());
        let rules = binary_rules(top.as_deref(), package.as_ref().unwrap_or(&self.declared.dir));
        if !dir.join(VALUES_FILE).exists()
            && !calls_any(&dir, &rules)?
            && !calls_any(&original, &rules)?
        {
            return Ok(());
        }
        let other = package.map_or("a unit or root".to_owned(), |package| format!("//{package}"));
        Err(problem!(
            "{what} is refused, because it would change {other}, which has a target and checks of its own"
        )
        .fix("take the hook out, declare a dependency between the two, and apply both with a stack"))
    }
}

/// With the macros that stand for them in `package`.
fn binary_rules(top: Option<&Path>, package: &str) -> Vec<String> {
    let mut rules = Vec::from(Engine::ALL.map(|engine| format!("{engine}_binary")));
    rules.extend([UNIT_RULE, TEMPLATE_RULE].map(str::to_owned));
    let checkout = top.map(|top| Checkout::scan(top, &[package.to_owned()]));
    if let Some(directory) = checkout.as_ref().and_then(|it| it.directories.get(package)) {
        let macros = rules.iter().map(|rule| directory.directives.function_for(rule).to_owned());
        rules.extend(Vec::from_iter(macros));
    }
    rules
}

/// Whether the BUILD file in `dir` does.
fn calls_any(dir: &Path, rules: &[String]) -> Result<bool> {
    for name in ["BUILD.bazel", "BUILD"] {
        if dir.join(name).is_file() {
            let text = tf_base::text::decode(&fs_err::read(dir.join(name))?);
            return Ok(starlark::tokens(&text)
                .windows(2)
                .any(|pair| pair[1].text == "(" && rules.iter().any(|it| it == pair[0].text)));
        }
    }
    Ok(false)
}
