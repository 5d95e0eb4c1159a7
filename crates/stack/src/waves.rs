//! Which roots of a run `-wave` leaves in, and which wave a removed root goes with.

use crate::{
    choice::Choice,
    graph::{Graph, RootId},
    options::Options,
    review::Review,
};
use tf_base::{Label, Result, console, problem};

/// A review, or the record of `-pending`, tells whether the waves before the chosen one have succeeded. Without
/// either, those are the user's to see to.
pub fn keep_chosen(choice: &mut Choice, options: &Options, review: Option<&Review>) -> Result<()> {
    let Some(chosen) = options.wave else { return Ok(()) };
    let Choice { graph, selected, pending, other_waves, .. } = choice;
    let mut others = Vec::from_iter(selected.iter().map(|&id| &graph.roots[id]));
    others.retain(|root| root.wave != chosen);
    selected.retain(|&id| graph.roots[id].wave == chosen);
    other_waves.extend(others.iter().map(|root| root.label.clone()));
    if !others.is_empty() {
        let labels = Vec::from_iter(other_waves.iter().map(Label::as_str)).join(", ");
        console::note(format_args!("left out, because they are in other waves: {labels}"));
    }

    let mut unfinished = others;
    unfinished.retain(|root| {
        let goes_first = if options.destroys() { root.wave > chosen } else { root.wave < chosen };
        goes_first && !review.is_some_and(|review| review.has_nothing_left_for(&root.label))
    });
    if let Some(planned) = pending {
        let awaited = unfinished.iter().map(|root| (root.label.clone(), root.removed_at.is_some()));
        planned.earlier_waves.extend(awaited);
    } else if review.is_some() && !selected.is_empty() {
        refuse_before(unfinished.iter().map(|root| &root.label))?;
    }
    Ok(())
}

/// Fails if there are any of these roots, which belong to earlier waves and have not succeeded.
pub fn refuse_before<'a>(unfinished: impl Iterator<Item = &'a Label>) -> Result<()> {
    let labels = Vec::from_iter(unfinished.map(Label::as_str));
    if labels.is_empty() {
        return Ok(());
    }
    Err(problem!("this wave has to wait for {}", labels.join(", "))
        .fix("finish the waves before it. To go ahead of them, name its roots with -only"))
}

/// A removed root waits for the latest wave that has depended on it. An upstream of it that remains keeps its own
/// wave, and so may no longer be able to come second.
pub fn place_removed_roots(graph: &mut Graph) {
    let latest_before = |graph: &Graph, id: RootId| {
        graph.roots[id].goes_after.iter().map(|&earlier| graph.roots[earlier].wave).max()
    };
    let removed = Vec::from_iter(graph.repo.ids().filter(|&id| graph.repo.is_removed(id)));
    // Each pass settles at least one more link of a chain.
    for _ in &removed {
        for &id in &removed {
            let own = graph.roots[id].wave;
            graph.roots[id].wave = latest_before(graph, id).unwrap_or(own).max(own);
        }
    }
    for id in graph.repo.ids() {
        let mut goes_after = graph.roots[id].goes_after.clone();
        goes_after.retain(|&earlier| graph.roots[earlier].wave <= graph.roots[id].wave);
        graph.roots[id].goes_after = goes_after;
    }
}
