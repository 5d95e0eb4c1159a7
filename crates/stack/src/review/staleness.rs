//! Whether a review still covers a plan that has only been made while applying it.
//!
//! Such a plan undoes whatever the reviewed files do not describe. So it is covered only if the root's
//! state is known to hold nobody else's work: it is as it was reviewed, or as our own apply has left it.

use super::{Reviewed, store::Progress};
use tf_protocol::member::StateVersion;

pub struct NewPlan<'a> {
    pub has_changes: bool,
    /// Whether it finds no resource in state.
    pub has_empty_state: bool,
    /// The state that it is about.
    pub state: &'a StateVersion,
}

/// A root's state when the review was made.
pub enum ReviewedState<'a> {
    Known(&'a StateVersion),
    /// Its backend could not be reached, as when an earlier root of the review is to create it.
    Unreadable,
    /// The review is of a release that noted no states.
    NotNoted,
}

pub fn is_covered(
    plan: &NewPlan,
    reviewed: &Reviewed,
    reviewed_state: &ReviewedState,
    progress: Option<&Progress>,
) -> bool {
    // Progress that an earlier release has noted lacks the lineage.
    let is_as_we_left_it = matches!(progress, Some(Progress::Unfinished(Some(left)) | Progress::Outdated(Some(left)))
        if left.serial == plan.state.serial && (left.lineage.is_empty() || left.lineage == plan.state.lineage));
    let is_as_reviewed = match (reviewed, reviewed_state) {
        // The engine has refused that plan, which is why there is a new one.
        (Reviewed::Saved { .. }, _) => false,
        (_, ReviewedState::Known(then)) => *then == plan.state,
        (_, ReviewedState::Unreadable) => plan.has_empty_state || plan.state.serial == 0,
        (_, ReviewedState::NotNoted) => progress.is_none(),
    };
    let is_untouched = is_as_we_left_it || is_as_reviewed;
    match reviewed {
        Reviewed::Saved { has_changes: false, .. } | Reviewed::Unchanged => {
            is_untouched && !plan.has_changes
        }
        // With nothing left to change, nobody's work can be undone.
        Reviewed::Saved { .. } | Reviewed::Unplanned => is_untouched || !plan.has_changes,
        Reviewed::Failed => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(lineage: &str, serial: u64) -> StateVersion {
        StateVersion { lineage: lineage.to_owned(), serial }
    }

    #[test]
    fn only_a_state_without_anothers_work_is_covered() {
        let saved = |has_changes| Reviewed::Saved { file: "plan".into(), has_changes };
        let left = |lineage, serial| Some(Progress::Unfinished(Some(version(lineage, serial))));
        let killed = || Some(Progress::Unfinished(None));
        // The state is now at serial 2 of the lineage "a". The last two say whether a plan with
        // changes is covered, and whether one without is.
        for (case, reviewed, reviewed_serial, progress, expected) in [
            ("another has applied", saved(true), Some(1), None, [false, true]),
            ("we were killed", saved(true), Some(1), killed(), [false, true]),
            ("we have failed", saved(true), Some(1), left("a", 2), [true, true]),
            ("an earlier release has failed", saved(true), None, left("", 2), [true, true]),
            ("another has come after us", saved(true), Some(0), left("a", 1), [false, true]),
            ("the state was replaced", saved(true), Some(1), left("b", 2), [false, true]),
            ("an empty plan has gone stale", saved(false), Some(1), None, [false, false]),
            ("an empty plan has failed", saved(false), Some(1), left("a", 2), [false, true]),
            ("a remote run was empty", Reviewed::Unchanged, Some(2), None, [false, true]),
            ("another has run since", Reviewed::Unchanged, Some(1), None, [false, false]),
            ("it was waiting", Reviewed::Unplanned, Some(2), None, [true, true]),
            ("another came while it waited", Reviewed::Unplanned, Some(1), None, [false, true]),
            ("it waited and has failed", Reviewed::Unplanned, Some(1), left("a", 2), [true, true]),
            ("an earlier release left it waiting", Reviewed::Unplanned, None, None, [true, true]),
            (
                "the same, and we were killed",
                Reviewed::Unplanned,
                None,
                left("a", 1),
                [false, true],
            ),
            ("it could not be planned", Reviewed::Failed, Some(2), None, [false, false]),
        ] {
            let (state, then) =
                (version("a", 2), reviewed_serial.map(|serial| version("a", serial)));
            let covered = [true, false].map(|has_changes| {
                is_covered(
                    &NewPlan { has_changes, has_empty_state: false, state: &state },
                    &reviewed,
                    &then.as_ref().map_or(ReviewedState::NotNoted, ReviewedState::Known),
                    progress.as_ref(),
                )
            });
            assert_eq!(covered, expected, "{case}");
        }
    }
}
