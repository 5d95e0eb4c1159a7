//! Whether a plan does no more than one that was approved.
//!
//! The approved plan is a preview with unknown values, or an ordinary earlier plan of the same root.
//! Messages call it "the review". The final plan is the one that is about to be applied.
//!
//! The final plan may do less, and may fill in what the approved plan left unknown. Anything else is
//! a difference, and so is anything in either plan that we do not understand.

#[cfg(test)]
mod cases;
mod changes;
mod contents;
mod invocations;
mod json;
mod readings;
mod stored;
mod types;
mod values;

pub use readings::Readings;
pub use types::ResourceTypes;

use super::Plan;
use contents::Contents;
use std::{collections::BTreeSet, fmt};

/// One way in which a final plan goes beyond the approved one.
///
/// It names addresses, actions and top-level attributes. It never holds a value or a deeper map key,
/// because those may be secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Such as `aws_vpc.main`, `output.id` or `var.region`. It is `the plan` or `the review` for a
    /// difference that belongs to a plan as a whole.
    pub address: String,
    pub text: String,
}

impl Difference {
    fn new(address: impl Into<String>, text: impl Into<String>) -> Self {
        Self { address: address.into(), text: text.into() }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.address, self.text)
    }
}

const FINAL: &str = "the plan";
const APPROVED: &str = "the review";

impl Plan {
    /// Every way in which this plan goes beyond `approved`. If there is none, it is within that plan.
    ///
    /// `ignored_variables` are the root variables whose values may differ between the two.
    pub fn differences_from(
        &self,
        approved: &Plan,
        types: &ResourceTypes,
        ignored_variables: &BTreeSet<String>,
    ) -> Vec<Difference> {
        self.differences(approved, types, ignored_variables, false)
    }

    /// The same where the apply of `approved` has begun and failed. This plan may then also finish an
    /// object that the apply has left half made.
    pub fn differences_from_begun(
        &self,
        approved: &Plan,
        types: &ResourceTypes,
        ignored_variables: &BTreeSet<String>,
    ) -> Vec<Difference> {
        self.differences(approved, types, ignored_variables, true)
    }

    fn differences(
        &self,
        approved: &Plan,
        types: &ResourceTypes,
        ignored_variables: &BTreeSet<String>,
        has_begun: bool,
    ) -> Vec<Difference> {
        let unreadable = |side| vec![Difference::new(side, "its JSON cannot be compared")];
        let Some(planned) = Contents::read(self) else { return unreadable(FINAL) };
        let Some(approved) = Contents::read(approved) else { return unreadable(APPROVED) };

        let mut differences = planned.unmodelled(FINAL);
        differences.extend(approved.unmodelled(APPROVED));
        differences.extend(changes::of_resources(&planned, &approved, types, has_begun));
        differences.extend(changes::missing_creates(&planned, &approved, self));
        differences.extend(invocations::differences(&planned, &approved, types));
        differences.extend(changes::of_outputs(&planned, &approved));
        if planned.has_changes() {
            differences.extend(changed_variables(&planned, &approved, ignored_variables));
        }
        differences
    }

    /// Whether knowing the resource types could remove a difference. If not, the caller need not
    /// ask the engine for the providers' schemas, which is slow.
    ///
    /// JSON shows a set as an array, whose members may sort anew once they are known.
    pub fn may_have_sorted_sets_anew(&self, approved: &Plan) -> bool {
        let (Some(planned), Some(approved)) = (Contents::read(self), Contents::read(approved))
        else {
            return false;
        };
        let differences = |types: &ResourceTypes| {
            let mut differences = changes::of_resources(&planned, &approved, types, false);
            differences.extend(invocations::differences(&planned, &approved, types));
            differences
        };
        let strict = differences(&ResourceTypes::default());
        !strict.is_empty() && strict != differences(&ResourceTypes::with_sets_everywhere())
    }
}

/// An unknown approves any value, so only unchanged inputs limit what it can turn out to be.
fn changed_variables(
    planned: &Contents,
    approved: &Contents,
    ignored: &BTreeSet<String>,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (name, variable) in planned.variables.members() {
        if let Some(reviewed) = approved.variables.member(name)
            && reviewed.get("value") != variable.get("value")
            && !ignored.contains(name)
        {
            let text = "its value is not the one in the review";
            differences.push(Difference::new(format!("var.{name}"), text));
        }
    }
    differences
}
