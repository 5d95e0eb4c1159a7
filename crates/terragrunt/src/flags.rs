//! Terragrunt's own flags, typed among those of the engine.

use tf_base::{Problem, Result, problem};
use tf_deploy::Root;

const FEATURES: &str = "TG_FEATURE";

/// Each does its work through a variable. A name that an engine has too is left to the engine.
const SETTINGS: &str = "auth-provider-cmd backend-bootstrap backend-require-bootstrap destroy-dependencies-check \
    disable-bucket-update disable-command-validation download-dir experiment experiment-mode iam-assume-role \
    iam-assume-role-duration iam-assume-role-session-name iam-assume-role-web-identity-token inputs-debug \
    log-level log-show-abs-paths no-auto-retry no-destroy-dependencies-check no-engine no-hooks non-interactive \
    strict-control strict-mode use-partial-parse-config-cache";

/// The starts of those that are about running several units.
const FOR_SEVERAL_UNITS: &str = "all fail-fast filter- filters-file graph json-out-dir out-dir queue- report- summary- units-that-include";

/// The starts of those whose matter the target or its run settles.
const SETTLED: &str = "dependency-fetch- engine- experimental-engine log- no-auto- no-cas no-dependency-fetch- no-tip \
    provider-cache source tf-forward-stdout tf-path working-dir";

/// Gives the words that are for the engine. As natively, `--feature` also holds for the units whose outputs are read.
pub fn take_own_flags(root: &mut Root, words: &[String]) -> Result<Vec<String>> {
    if root.manifest.unit.is_none() {
        return Ok(words.to_vec());
    }
    let (mut rest, mut features, mut words) = (Vec::new(), Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let flag = word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or_default();
        let (name, value) =
            flag.split_once('=').map_or((flag, None), |(name, it)| (name, Some(it)));
        if name == "feature" {
            features.push(checked_feature(value.or_else(|| words.next().map(String::as_str)))?);
        } else if let Some(refusal) = refusal_of(name) {
            return Err(refusal);
        } else {
            rest.push(word.clone());
        }
    }
    if !features.is_empty() {
        root.shared_variables.set(FEATURES, features.join(","));
        // As natively, the flags take the place of the user's variable. What the target declares stays.
        let declared = root.environment.env.get(FEATURES).filter(|text| !text.is_empty());
        let all = Vec::from_iter(declared.map(String::as_str).into_iter().chain(features));
        root.env.set(FEATURES, all.join(","));
    }
    Ok(rest)
}

fn checked_feature(given: Option<&str>) -> Result<&str> {
    match given.filter(|text| text.contains('=') && !text.starts_with('-')) {
        None => {
            Err(problem!("--feature needs a name and a value").fix("write --feature name=value"))
        }
        Some(text) if text.contains(',') => Err(problem!(
            "--feature reaches Terragrunt through {FEATURES}, where a comma starts the next feature"
        )
        .fix("give each feature a flag of its own. A value with a comma can come from get_env")),
        Some(text) => Ok(text),
    }
}

/// `None` unless the flag is Terragrunt's.
fn refusal_of(flag: &str) -> Option<Problem> {
    let name = flag.strip_prefix("terragrunt-").unwrap_or(flag);
    let starts_with_one = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
    // The engines have flags such as `-allow-missing`.
    if name.starts_with("allow") {
        return None;
    }
    let remedy = if SETTINGS.split(' ').any(|setting| setting == name) {
        let variable = format!("TG_{}", name.to_uppercase().replace('-', "_"));
        format!("set the variable {variable} instead, where you run Bazel or in the target's env")
    } else if starts_with_one(FOR_SEVERAL_UNITS) {
        "to run several units, use a stack".to_owned()
    } else if starts_with_one(SETTLED) {
        "leave it out, since the target settles that".to_owned()
    } else if name != flag {
        "leave it out, or set the TG_ variable that has taken its place".to_owned()
    } else {
        return None;
    };
    Some(
        problem!("--{flag} is a flag of Terragrunt's, and a unit takes those of the engine")
            .fix(remedy),
    )
}
