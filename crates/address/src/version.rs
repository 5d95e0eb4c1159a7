use std::{cmp::Ordering, fmt, str::FromStr};
use tf_base::{Problem, Result};

/// A version of a provider, module or engine. Unlike in SemVer, it may have fewer or more than
/// three numbers.
#[derive(Clone, Debug)]
pub struct Version {
    /// As many as were written; the missing ones count as zero.
    pub(crate) numbers: Vec<u64>,
    pub(crate) prerelease: String,
    pub(crate) metadata: String,
}

impl Version {
    /// Reads a module's version, which may start with `v` and have any number of parts.
    pub fn parse_lenient(text: &str) -> Result<Self> {
        let invalid = || not_a_version(text);
        let split_tag = |text, mark| match str::split_once(text, mark) {
            Some((rest, tag)) if is_tag(tag) => Ok((rest, tag)),
            Some(_) => Err(invalid()),
            None => Ok((text, "")),
        };
        let (rest, metadata) = split_tag(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (rest, prerelease) = split_tag(rest, '-')?;
        let numbers = rest.split('.').map(|part| part.parse().map_err(|_| invalid()));
        Ok(Self {
            numbers: numbers.collect::<Result<_, _>>()?,
            prerelease: prerelease.to_owned(),
            metadata: metadata.to_owned(),
        })
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    /// Orders versions by age, in which build metadata plays no part.
    pub fn precedence(&self, other: &Self) -> Ordering {
        let length = self.numbers.len().max(other.numbers.len());
        (0..length)
            .map(|index| self.number(index).cmp(&other.number(index)))
            .find(|order| order.is_ne())
            .unwrap_or_else(|| other.is_prerelease().cmp(&self.is_prerelease()))
            .then_with(|| self.prerelease_key().cmp(other.prerelease_key()))
    }

    pub(crate) fn number(&self, index: usize) -> u64 {
        self.numbers.get(index).copied().unwrap_or(0)
    }

    pub(crate) fn shares_first(&self, count: usize, other: &Self) -> bool {
        (0..count).all(|index| self.number(index) == other.number(index))
    }

    pub(crate) fn padded_to(&self, count: usize) -> String {
        let count = count.max(self.numbers.len());
        let numbers: Vec<_> = (0..count).map(|index| self.number(index).to_string()).collect();
        let mut text = numbers.join(".");
        for (mark, tag) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !tag.is_empty() {
                text.push(mark);
                text.push_str(tag);
            }
        }
        text
    }

    /// `Ok` sorts before `Err`, as numeric identifiers do before the others.
    fn prerelease_key(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
    }
}

/// Reads the version of a provider or an engine: no `v`, and three numbers at most.
impl FromStr for Version {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let version = Self::parse_lenient(text)?;
        if text.starts_with('v') || version.numbers.len() > 3 {
            return Err(not_a_version(text));
        }
        Ok(version)
    }
}

fn not_a_version(text: &str) -> Problem {
    Problem::new(format!("{text:?} is not a version such as \"1.2.3\""))
}

fn is_tag(tag: &str) -> bool {
    let is_identifier = |part: &str| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    };
    tag.split('.').all(is_identifier)
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.padded_to(3))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other).then_with(|| self.metadata.cmp(&other.metadata))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_by_number_then_prerelease() {
        let ascending =
            ["0.9.0", "1.0.0-2", "1.0.0-10", "1.0.0-rc", "1.0.0-rc.1", "1", "1.9", "1.10"];
        let versions: Vec<Version> = ascending.iter().map(|text| text.parse().unwrap()).collect();
        assert!(versions.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn only_modules_take_a_v_or_a_fourth_number() {
        for text in ["v1.2.3", "1.2.3.4"] {
            assert!(text.parse::<Version>().is_err());
            assert!(Version::parse_lenient(text).is_ok());
        }
        for text in ["", "latest", "1..2", "1.2.3-", "1.x", "1.2.3/..", "99999999999999999999"] {
            assert!(Version::parse_lenient(text).is_err(), "{text}");
        }
    }
}
