//! What a module tree requires of a lock, and where a lock falls short.

use crate::Lock;
use std::collections::BTreeMap;
use tf_address::{ProviderAddress, ProviderConstraint, path};
use tf_base::{Label, Place, Problem};
use tf_protocol::{Engine, Requirement};

/// The providers that one or more module trees require.
#[derive(Default)]
pub struct Needs(pub BTreeMap<ProviderAddress, Need>);

/// Every place that requires one provider, with the constraint written there.
#[derive(Default)]
pub struct Need(pub Vec<(Place, ProviderConstraint)>);

impl Need {
    pub fn constraint(&self) -> ProviderConstraint {
        let mut all = ProviderConstraint::default();
        self.0.iter().for_each(|(_, constraint)| all.and(constraint));
        all
    }

    /// Gives `problem` the first place that requires the provider.
    pub fn blame(&self, problem: Problem) -> Problem {
        match self.0.first() {
            Some((place, _)) => problem.at(place.clone()),
            None => problem,
        }
    }
}

impl Needs {
    pub fn new<'a>(requirements: impl IntoIterator<Item = &'a Requirement>) -> Self {
        let mut needs = Self::default();
        for Requirement { address, constraint, place } in requirements {
            let need = needs.0.entry(address.clone()).or_default();
            need.0.push((place.clone(), constraint.clone().unwrap_or_default()));
        }
        needs
    }

    /// Where the lock fails these needs. Entries that nothing needs are no drift.
    pub fn drift(&self, lock: &Lock, updater: &str) -> Vec<Problem> {
        let name = lock.name();
        let mut problems = Vec::new();
        for (address, need) in &self.0 {
            let Some(entry) = lock.get(address) else {
                let twin =
                    |engine: &Engine| lock.get(&address.on_host(engine.registry())).is_some();
                let message = match Engine::of_registry(&address.host)
                    .and(Engine::ALL.into_iter().find(twin))
                {
                    Some(other) => format!(
                        "provider {address} is required here, but {name} has it only under {}, the registry of {other}",
                        other.registry()
                    ),
                    None => {
                        format!("provider {address} is required here, but {name} does not list it")
                    }
                };
                problems.push(need.blame(Problem::new(message)));
                continue;
            };
            let version = &entry.version;
            // A prerelease is allowed as soon as one place names it, so only the sum can pass it.
            if !need.constraint().allows(version) {
                let (place, constraint) = need
                    .0
                    .iter()
                    .find(|(_, constraint)| !constraint.allows(version))
                    .unwrap_or(&need.0[0]);
                let wanted = if constraint.is_empty() {
                    "a release".to_owned()
                } else {
                    format!("\"{constraint}\"")
                };
                let message =
                    format!("provider {address} must be {wanted} here, but {name} has {version}");
                problems.push(Problem::new(message).at(place.clone()));
            }
        }
        problems.into_iter().map(|problem| problem.fix(updater)).collect()
    }
}

/// The command that updates the lock at this workspace-relative path. With no `updater` named, the
/// usual target beside the lock is assumed.
pub fn update_command(lock: &str, updater: Option<&Label>) -> String {
    let usual = Label::of(path::split(lock).0, "providers_lock.update");
    let label = updater.unwrap_or(&usual);
    if label.as_str().contains(' ') {
        format!("bazel run {}", label.shell_word())
    } else {
        format!("bazel run {label}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drift(required: &[(&str, Option<&str>)]) -> Vec<String> {
        let lock = "provider \"registry.terraform.io/hashicorp/null\" { version = \"3.3.0\" }";
        let lock = Lock::parse("app/.terraform.lock.hcl", lock.into()).unwrap();
        let requirements: Vec<_> = (required.iter().zip(1..))
            .map(|((source, constraint), line)| Requirement {
                address: ProviderAddress::parse(source, "registry.terraform.io").unwrap(),
                constraint: constraint.map(|text| text.parse().unwrap()),
                place: Place { file: "app/main.tf".to_owned(), line },
            })
            .collect();
        let problems = Needs::new(&requirements).drift(&lock, &update_command(lock.name(), None));
        problems.iter().map(Problem::to_string).collect()
    }

    #[test]
    fn a_fitting_or_surplus_entry_is_no_drift() {
        assert!(drift(&[("null", Some("~> 3.0"))]).is_empty() && drift(&[]).is_empty());
    }

    #[test]
    fn drift_names_the_place_and_the_updater() {
        assert_eq!(
            drift(&[("null", Some(">= 3")), ("null", Some("< 3.3"))]),
            [
                "app/main.tf:2: provider registry.terraform.io/hashicorp/null must be \"< 3.3.0\" here, but \
              app/.terraform.lock.hcl has 3.3.0\n  fix: bazel run //app:providers_lock.update"
            ]
        );
        assert!(drift(&[("random", None)])[0].contains("does not list it"));
        assert!(
            drift(&[("registry.opentofu.org/hashicorp/null", None)])[0]
                .contains("the registry of terraform")
        );
    }
}
