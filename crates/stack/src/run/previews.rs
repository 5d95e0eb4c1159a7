//! Starts the preview of a waiting root. One that fails is no failure of the run: the root just goes on waiting.

use super::Run;
use crate::{
    graph::RootId,
    jobs::{JobId, Outcome},
    review::store,
    table,
};
use std::collections::BTreeSet;
use tf_base::console::Stream;
use tf_engine::printed;
use tf_protocol::{member::Goal, preview::Forecast};

impl Run<'_> {
    pub(super) fn start_preview(&mut self, id: JobId, awaited: BTreeSet<RootId>) {
        let waiting = table::describe(self.graph, &Outcome::Waiting(awaited.clone()));
        self.screen.say(
            self.label(id),
            Stream::Stderr,
            &format!("{waiting}, so this is a preview"),
        );
        self.jobs.all[id].previewed_after = awaited;
        self.start(id);
    }

    pub(super) fn is_preview(&self, id: JobId) -> bool {
        !self.jobs.all[id].previewed_after.is_empty()
    }

    pub(super) fn preview_goal(&self, id: JobId) -> Goal {
        let forecast = |&root: &RootId| {
            let outputs = self.jobs.coming_outputs(root)?.clone();
            Some((
                self.graph.roots[root].label.clone(),
                Forecast { state: self.states[root].clone(), outputs },
            ))
        };
        Goal::Preview {
            forecasts: self.jobs.all[id].previewed_after.iter().filter_map(forecast).collect(),
            file: self.out_dir().map(|dir| dir.join(store::preview_file(self.root_label(id)))),
        }
    }

    pub(super) fn give_up_preview(&mut self, id: JobId) {
        let job = &mut self.jobs.all[id];
        let why = job.failure.take().unwrap_or_else(|| "its plan has failed".to_owned());
        (job.planned, job.outcome) = (None, Some(Outcome::Waiting(job.previewed_after.clone())));
        self.remove_saved_plan(id);
        self.note_no_preview(id, why);
    }

    pub(super) fn note_no_preview(&mut self, id: JobId, why: String) {
        let text =
            format!("it has no preview, so its changes are unknown: {}", printed::gist(&why));
        self.screen.say(self.label(id), Stream::Stderr, &text);
        self.jobs.all[id].no_preview = Some(why);
    }
}
