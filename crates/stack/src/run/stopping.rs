//! Ends members early. An engine that is interrupted once saves and unlocks its state, and one that is
//! interrupted twice loses it. So only the user's second Ctrl-C does that, and nothing here kills.

use super::Run;
use crate::jobs::Outcome;
use tf_base::{console::Stream, os};

impl Run<'_> {
    pub(super) fn stop(&mut self) {
        self.screen.end_question();
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.screen.say("rules_terraform", Stream::Stderr, "stopping: no more roots start, and those that run save their state. A second Ctrl-C aborts them");
        }
        while let Some(id) = self.asking.pop_front() {
            self.refuse(id, Outcome::Interrupted);
        }
    }

    pub(super) fn pass_on_interrupt(&mut self) {
        let is_first = !std::mem::replace(&mut self.has_passed_on_interrupt, true);
        for job in self.running.values_mut().filter(|job| !(is_first && job.has_overrun)) {
            os::interrupt(&mut job.child);
        }
    }

    pub(super) fn interrupt_overrunning(&mut self) {
        // In a run that is stopping, all have had their interrupt.
        let Some(timeout) = self.options.timeout.filter(|_| !self.is_stopping) else { return };
        for (&id, job) in &mut self.running {
            let is_asking = job.is_waiting_since.is_some();
            if !job.has_overrun && !is_asking && job.working_time() > timeout {
                job.has_overrun = true;
                os::interrupt(&mut job.child);
                self.screen.say(
                    self.graph.roots[self.jobs.all[id].root].label.as_str(),
                    Stream::Stderr,
                    "it has run for longer than -timeout, so it is interrupted, and saves its state. Ctrl-C would now abort it",
                );
            }
        }
    }
}
