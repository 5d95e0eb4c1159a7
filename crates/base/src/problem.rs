//! The one error type. Its parts stay data until [`crate::console`] prints it.

use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// A [`Problem`] whose message is written like the arguments of `format!`.
#[macro_export]
macro_rules! problem {
    ($($message:tt)*) => {
        $crate::Problem::new(format!($($message)*))
    };
}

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

/// What went wrong, where, why, and how to mend it.
///
/// It can be serialised, so that one helper can pass it to another. It does not implement
/// `std::error::Error`, because `?` could then not convert every other error into it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    place: Option<Place>,
    message: String,
    cause: Option<Box<Problem>>,
    remedy: Option<String>,
    /// More problems that were found in the same pass, and are reported after this one.
    #[serde(default)]
    others: Vec<Problem>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), cause: None, remedy: None, others: Vec::new() }
    }

    /// Fails with all of `problems`, in the order of their places, unless there are none.
    pub fn check(mut problems: Vec<Self>) -> Result<()> {
        problems.sort();
        problems.dedup();
        match problems.into_iter().reduce(Self::and) {
            Some(all) => Err(all),
            None => Ok(()),
        }
    }

    /// For a step that must follow another whatever has become of that. Neither failure is lost.
    pub fn of_both<T>(first: Result<T>, second: Result<()>) -> Result<T> {
        match (first, second) {
            (first, Ok(())) => first,
            (Ok(_), Err(second)) => Err(second),
            (Err(first), Err(second)) => Err(first.and(second)),
        }
    }

    /// Gives the problem a place, unless it already has a more exact one.
    #[must_use]
    pub fn at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }

    /// Gives the problem a remedy, unless it already has a more exact one.
    #[must_use]
    pub fn fix(mut self, remedy: impl fmt::Display) -> Self {
        self.remedy.get_or_insert_with(|| remedy.to_string());
        self
    }

    /// Gives the problem this remedy in place of any that it has.
    #[must_use]
    pub fn fix_instead(mut self, remedy: impl fmt::Display) -> Self {
        self.remedy = Some(remedy.to_string());
        self
    }

    /// Adds one more sentence to the remedy, on a line of its own.
    #[must_use]
    pub fn fix_also(mut self, advice: impl fmt::Display) -> Self {
        self.remedy = Some(match self.remedy {
            Some(remedy) => format!("{remedy}.\n{advice}"),
            None => advice.to_string(),
        });
        self
    }

    /// Records why this happened. The cause's remedy is the more exact one, so it wins.
    #[must_use]
    pub fn caused_by(mut self, mut cause: Self) -> Self {
        self.remedy = cause.remedy.take().or(self.remedy);
        self.others.append(&mut cause.others);
        self.cause = Some(Box::new(cause));
        self
    }

    /// Says what could not be done because of this problem. The place and the remedy stay.
    #[must_use]
    pub fn context(mut self, message: impl Into<String>) -> Self {
        Self { place: self.place.take(), ..Self::new(message) }.caused_by(self)
    }

    /// Builds a new message around the old one. The place and the remedy stay.
    #[must_use]
    pub fn reword(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.text()), cause: None, ..self }
    }

    /// Changes every message and remedy, also those of its causes.
    #[must_use]
    pub fn map_text(self, change: &impl Fn(&str) -> String) -> Self {
        Self {
            place: self.place,
            message: change(&self.message),
            cause: self.cause.map(|cause| Box::new(cause.map_text(change))),
            remedy: self.remedy.map(|remedy| change(&remedy)),
            others: self.others.into_iter().map(|other| other.map_text(change)).collect(),
        }
    }

    /// Reports `other` after this one.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.others.push(other);
        self
    }

    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }

    pub fn remedy(&self) -> Option<&str> {
        self.remedy.as_deref()
    }

    /// The message followed by its causes, without the place and the remedy.
    pub fn text(&self) -> String {
        match &self.cause {
            Some(cause) => format!("{}: {cause}", self.message),
            None => self.message.clone(),
        }
    }

    fn from_error(error: &dyn std::error::Error) -> Self {
        let problem = Self::new(error.to_string());
        match error.source() {
            Some(source) => problem.caused_by(Self::from_error(source)),
            None => problem,
        }
    }
}

impl<E: std::error::Error> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::from_error(&error)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.text())?;
        if let Some(remedy) = &self.remedy {
            write!(f, "\n  fix: {}", remedy.replace('\n', "\n       "))?;
        }
        for other in &self.others {
            write!(f, "\n{}", crate::console::error_text(other))?;
        }
        Ok(())
    }
}

/// The methods of [`Problem`] that callers most often want on a `Result`.
pub trait Context<T>: Sized {
    fn with_context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T>;

    fn context(self, message: impl Into<String>) -> Result<T> {
        self.with_context(|| message)
    }

    fn fix(self, remedy: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Problem>> Context<T> for Result<T, E> {
    fn with_context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|error| error.into().context(message()))
    }

    fn fix(self, remedy: impl fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().fix(remedy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(line: usize) -> Place {
        Place { file: "app/main.tf".into(), line }
    }

    #[test]
    fn the_most_exact_place_and_remedy_stay() {
        let problem = Problem::new("broken").at(place(3)).fix("mend it").at(place(1)).fix("other");
        assert_eq!(problem.to_string(), "app/main.tf:3: broken\n  fix: mend it");
    }

    #[test]
    fn causes_survive_the_way_to_another_helper() {
        let failure: Result<(), _> = Err(std::io::Error::other("disk full"));
        let problem = failure.context("cannot write").fix("free some space").unwrap_err();
        let problem = problem.at(place(2)).context("cannot stage").fix_also("Then try again");
        let received: Problem =
            serde_json::from_str(&serde_json::to_string(&problem).unwrap()).unwrap();
        assert_eq!(received.place(), Some(&place(2)));
        assert_eq!(
            received.to_string(),
            "app/main.tf:2: cannot stage: cannot write: disk full\n  \
             fix: free some space.\n       Then try again"
        );
    }

    #[test]
    fn a_problem_met_twice_is_told_once() {
        let problems = ["b", "a", "b"].map(Problem::new).to_vec();
        assert_eq!(Problem::check(problems).unwrap_err().to_string(), "a\nerror: b");
    }
}
