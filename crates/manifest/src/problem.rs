use serde::{Deserialize, Serialize};
use std::fmt;

/// A line in a file, named as the user knows it: relative to the workspace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// An error that the user can mend. It is data, so a hub can carry it to the targets it concerns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub place: Option<Place>,
    pub message: String,
    pub remedy: Option<String>,
}

impl Problem {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { place: None, message: message.to_string(), remedy: None }
    }

    /// Gives the problem a place, unless it has a more exact one.
    #[must_use]
    pub fn at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }

    /// Gives the problem a remedy, unless it has a more exact one.
    #[must_use]
    pub fn fix(mut self, remedy: impl fmt::Display) -> Self {
        self.remedy.get_or_insert_with(|| remedy.to_string());
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        match &self.remedy {
            Some(remedy) => write!(f, "\n  fix: {}", remedy.replace('\n', "\n       ")),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Problem {}

/// Several problems, reported together so that one pass can mend them all.
#[derive(Debug)]
pub struct Problems(Vec<Problem>);

impl Problems {
    /// Succeeds only if there are none.
    pub fn check(mut problems: Vec<Problem>) -> Result<(), Self> {
        problems.sort();
        problems.dedup();
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<_> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&problems.join("\nerror: "))
    }
}

impl std::error::Error for Problems {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_exact_place_and_remedy_stay() {
        let place = |line| Place { file: "app/main.tf".into(), line };
        let problem = Problem::new("broken").at(place(3)).fix("mend it").at(place(1)).fix("other");
        assert_eq!(problem.to_string(), "app/main.tf:3: broken\n  fix: mend it");
    }

    #[test]
    fn a_problem_met_twice_is_told_once() {
        let problems = ["b", "a", "b"].map(Problem::new).to_vec();
        assert_eq!(Problems::check(problems).unwrap_err().to_string(), "a\nerror: b");
    }
}
