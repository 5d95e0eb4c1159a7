//! What a root is told of the roots that it waits on, so that it can be planned before they are applied.

use crate::member::{Outputs, StateAddress};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};
use tf_base::Label;

/// A root's outputs as they will be once its plan is applied.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forecast {
    /// Where other roots will read them.
    pub state: Option<StateAddress>,
    /// Like a state, it has no output that is null.
    pub outputs: Outputs,
}

/// A value of which only an apply may be able to tell some parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PartlyKnown {
    /// The type and the value, both as JSON. The type is `"dynamic"` if it follows from the value.
    Known {
        kind: String,
        value: String,
    },
    Unknown,
    List(Vec<PartlyKnown>),
    Object(BTreeMap<String, PartlyKnown>),
}

impl PartlyKnown {
    /// `value` prints as JSON.
    pub fn untyped(value: &impl ToString) -> Self {
        Self::Known { kind: "\"dynamic\"".to_owned(), value: value.to_string() }
    }

    pub fn has_unknown(&self) -> bool {
        match self {
            Self::Known { .. } => false,
            Self::Unknown => true,
            Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Object(members) => members.values().any(Self::has_unknown),
        }
    }
}

/// The file of a review that shows what has been approved for one root.
#[derive(Clone, Serialize, Deserialize)]
pub enum Approved {
    Plan(PathBuf),
    Preview(PathBuf),
}

/// What a run that is a preview has been told.
#[derive(Clone, Default)]
pub struct PreviewInputs {
    /// By the label of each root that it waits on.
    pub forecasts: BTreeMap<Label, Forecast>,
    /// The variables whose values are not wholly known.
    pub unknown_variables: BTreeMap<String, PartlyKnown>,
}
