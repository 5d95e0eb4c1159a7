//! Why an expression has no value.

use super::Typed;
use std::rc::Rc;
use tf_base::{Place, Problem};

pub type Outcome<T = Typed> = Result<T, Stop>;

#[derive(Clone)]
pub enum Stop {
    /// The engine is sure to fail here too. `try` and `can` catch this.
    Invalid(Rc<Problem>),
    /// The engine may have a value or fail. Nothing catches this.
    Unknown(Rc<Problem>),
}

pub fn unknown(what: &str) -> Stop {
    Problem::new(format!("{what} cannot be known before the engine runs"))
        .fix("use a literal, a local or a variable whose value is known")
        .into()
}

pub fn invalid(what: impl Into<String>) -> Stop {
    Stop::Invalid(Problem::new(what).fix("mend the expression").into())
}

impl Stop {
    pub fn at(self, place: Place) -> Self {
        let placed = |why| Rc::new(Rc::<Problem>::unwrap_or_clone(why).at(place));
        match self {
            Self::Invalid(why) => Self::Invalid(placed(why)),
            Self::Unknown(why) => Self::Unknown(placed(why)),
        }
    }

    /// For a failure that `try` cannot catch, or that the engine may not share.
    pub fn uncaught(self) -> Self {
        let (Self::Invalid(why) | Self::Unknown(why)) = self;
        Self::Unknown(why)
    }

    pub fn into_part(self) -> Typed {
        let (Self::Invalid(why) | Self::Unknown(why)) = self;
        Typed::Unknown(why)
    }
}

impl From<Problem> for Stop {
    fn from(why: Problem) -> Self {
        Self::Unknown(why.into())
    }
}

impl From<Stop> for Problem {
    fn from(stop: Stop) -> Self {
        let (Stop::Invalid(why) | Stop::Unknown(why)) = stop;
        Rc::unwrap_or_clone(why)
    }
}
