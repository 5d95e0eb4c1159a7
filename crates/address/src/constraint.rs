//! The engines read `version` with one library for providers and another for modules. The two
//! disagree on `~> 1`, a leading `v`, prereleases and build metadata.

use crate::Version;
use std::{collections::BTreeSet, fmt, str::FromStr};
use tf_base::{Problem, Result};

/// Declared in the order in which a lock lists clauses on the same version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    /// `~>`, which holds this many leading numbers fixed.
    Compatible(std::cmp::Reverse<usize>),
    AtMost,
    Below,
    Not,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Clause {
    version: Version,
    operator: Operator,
}

impl Clause {
    /// `fewest_fixed` is how many numbers `~> 1` holds fixed.
    fn parse(
        text: &str,
        parse_version: fn(&str) -> Result<Version>,
        fewest_fixed: usize,
    ) -> Result<Self> {
        let text = text.trim();
        let rest = text.trim_start_matches(['<', '>', '=', '!', '~']);
        let version = parse_version(rest.trim_start())?;
        let operator = match &text[..text.len() - rest.len()] {
            "" | "=" => Operator::Exactly,
            "!=" => Operator::Not,
            ">" => Operator::Above,
            ">=" => Operator::AtLeast,
            "<" => Operator::Below,
            "<=" => Operator::AtMost,
            "~>" => Operator::Compatible(std::cmp::Reverse(
                (version.numbers.len() - 1).max(fewest_fixed),
            )),
            other => return Err(Problem::new(format!("{other:?} is not an operator"))),
        };
        Ok(Self { version, operator })
    }

    fn holds(&self, version: &Version, is_same: bool) -> bool {
        let order = version.precedence(&self.version);
        match self.operator {
            Operator::Exactly => is_same,
            Operator::Not => !is_same,
            Operator::Above => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Below => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::Compatible(fixed) => {
                order.is_ge() && version.shares_first(fixed.0, &self.version)
            }
        }
    }
}

fn not_a_constraint(text: &str, why: Problem) -> Problem {
    why.context(format!("{text:?} is not a constraint such as \">= 1.2, < 2.0\""))
}

/// What `required_providers` accepts. The default allows every release.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderConstraint(BTreeSet<Clause>);

impl ProviderConstraint {
    pub fn allows(&self, version: &Version) -> bool {
        let names_it = |c: &Clause| c.operator == Operator::Exactly && c.version == *version;
        self.0.iter().all(|clause| clause.holds(version, clause.version == *version))
            && (!version.is_prerelease() || self.0.iter().any(names_it))
    }

    /// Narrows this constraint by another.
    pub fn and(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for ProviderConstraint {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let clauses = text.split(',').map(|clause| Clause::parse(clause, Version::from_str, 1));
        clauses.collect::<Result<_, _>>().map(Self).map_err(|why| not_a_constraint(text, why))
    }
}

/// Prints the normal form, the only one that the engines accept in a lock.
impl fmt::Display for ProviderConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses = self.0.iter().map(|Clause { version, operator }| match operator {
            Operator::Exactly => version.to_string(),
            Operator::Not => format!("!= {version}"),
            Operator::Above => format!("> {version}"),
            Operator::AtLeast => format!(">= {version}"),
            Operator::Below => format!("< {version}"),
            Operator::AtMost => format!("<= {version}"),
            Operator::Compatible(fixed) => format!("~> {}", version.padded_to(fixed.0 + 1)),
        });
        f.write_str(&clauses.collect::<Vec<_>>().join(", "))
    }
}

/// What a `module` block's `version` accepts. The default allows every release.
#[derive(Clone, Debug, Default)]
pub struct ModuleConstraint {
    clauses: Vec<Clause>,
    /// A prerelease is only ever chosen by a constraint that is nothing but its name.
    pinned: Option<Version>,
}

impl ModuleConstraint {
    /// `v_pins_prerelease` is whether `v2.0.0-rc1` selects that prerelease, as on OpenTofu.
    pub fn parse(text: &str, v_pins_prerelease: bool) -> Result<Self> {
        let clauses = text.split(',').map(|part| Clause::parse(part, Version::parse_lenient, 0));
        let clauses = clauses.collect::<Result<_, _>>();
        let mut pin = text.strip_prefix('=').unwrap_or(text);
        if v_pins_prerelease {
            pin = pin.strip_prefix('v').unwrap_or(pin);
        }
        Ok(Self {
            clauses: clauses.map_err(|why| not_a_constraint(text, why))?,
            pinned: pin.parse().ok(),
        })
    }

    pub fn allows(&self, version: &Version) -> bool {
        let is_same = |other: &Version| version.precedence(other).is_eq();
        let holds = |clause: &Clause| {
            let compatible = matches!(clause.operator, Operator::Compatible(_));
            let too_long = clause.version.numbers.len() > version.numbers.len().max(3);
            let mixed = clause.version.is_prerelease() != version.is_prerelease();
            !(compatible && (too_long || mixed)) && clause.holds(version, is_same(&clause.version))
        };
        self.clauses.iter().all(holds)
            && (!version.is_prerelease() || self.pinned.as_ref().is_some_and(is_same))
    }

    /// The highest allowed version; the first listed among those that differ only in metadata.
    pub fn best<'a>(&self, offered: &'a [Version]) -> Option<&'a Version> {
        offered.iter().rev().filter(|version| self.allows(version)).max_by(|a, b| a.precedence(b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const OFFERED: &str =
        "0.9.0 1.0.0 1.0.5 1.2.0 1.2.3 1.9.0 1.10.0-beta1 2.0.0-rc1 2.0.0 2.1.0 3.0.0-rc1";

    fn offered() -> Vec<Version> {
        OFFERED.split(' ').map(|text| text.parse().unwrap()).collect()
    }

    fn outcome(choice: Result<Option<Version>>) -> String {
        match choice {
            Ok(Some(version)) => version.to_string(),
            Ok(None) => "none".to_owned(),
            Err(_) => "invalid".to_owned(),
        }
    }

    #[test]
    fn the_dialects_choose_what_the_engines_choose() {
        for (text, module, provider) in [
            ("~> 1", "2.1.0", "1.9.0"),
            ("~> 0", "2.1.0", "0.9.0"),
            ("~> 1.0", "1.9.0", "1.9.0"),
            ("~> 1.0.0", "1.0.5", "1.0.5"),
            ("1.2", "1.2.0", "1.2.0"),
            ("= 1", "1.0.0", "1.0.0"),
            ("<= 1.2", "1.2.0", "1.2.0"),
            ("!= 2.1", "2.0.0", "2.0.0"),
            ("v1.2.3", "1.2.3", "invalid"),
            (">= v1.0, < v2", "1.9.0", "invalid"),
            ("2.0.0-rc1", "2.0.0-rc1", "2.0.0-rc1"),
            ("=2.0.0-rc1", "2.0.0-rc1", "2.0.0-rc1"),
            ("= 2.0.0-rc1", "none", "2.0.0-rc1"),
            ("v2.0.0-rc1", "none", "invalid"),
            ("2.0.0-rc1, >= 1.0", "none", "2.0.0-rc1"),
            (">= 2.0.0-rc1", "2.1.0", "2.1.0"),
            (">= 3.0.0-rc1", "none", "none"),
            ("~> 1.10.0-beta1", "none", "none"),
            ("1.2.3+x", "1.2.3", "none"),
            ("~> 1.2.3.0", "none", "invalid"),
            (">= 1.0 < 2.0", "invalid", "invalid"),
            ("^1.0", "invalid", "invalid"),
            ("1.x", "invalid", "invalid"),
            ("", "invalid", "invalid"),
        ] {
            let chosen = ModuleConstraint::parse(text, false).map(|c| c.best(&offered()).cloned());
            assert_eq!(outcome(chosen), module, "module {text:?}");
            let chosen = ProviderConstraint::from_str(text)
                .map(|c| offered().into_iter().filter(|v| c.allows(v)).max());
            assert_eq!(outcome(chosen), provider, "provider {text:?}");
        }
    }

    #[test]
    fn the_first_listed_build_wins() {
        let offered = ["1.0.0+b", "1.0.0+c", "1.0.0+a"].map(|text| text.parse().unwrap());
        assert_eq!(ModuleConstraint::default().best(&offered).unwrap().to_string(), "1.0.0+b");
    }

    #[test]
    fn the_normal_form_is_sorted_padded_and_without_repeats() {
        let constraint: ProviderConstraint =
            "= 5.94, ~>5, >=3, >= 3.0.0, ~> 5.0.0".parse().unwrap();
        assert_eq!(constraint.to_string(), ">= 3.0.0, ~> 5.0.0, ~> 5.0, 5.94.0");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_normal_form_means_the_same(
            clauses in prop::collection::vec(r"(|=|!=|>|>=|<|<=|~>) ?[0-2](\.[0-2]){0,2}", 1..4),
        ) {
            let constraint: ProviderConstraint = clauses.join(",").parse().unwrap();
            let again: ProviderConstraint = constraint.to_string().parse().unwrap();
            prop_assert_eq!(again.to_string(), constraint.to_string());
            for version in offered() {
                prop_assert_eq!(again.allows(&version), constraint.allows(&version));
            }
        }

        #[test]
        fn every_provider_constraint_is_a_module_constraint(text in "[<>=!~ ,.v0-2é+-]{0,9}") {
            let is_module = ModuleConstraint::parse(&text, true).is_ok();
            prop_assert!(is_module || text.parse::<ProviderConstraint>().is_err());
        }
    }
}
