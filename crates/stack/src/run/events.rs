//! All that a run waits for arrives on one channel.

use crate::jobs::JobId;
use std::{
    io::{self, BufRead, BufReader},
    process::Child,
    sync::mpsc::Sender,
    thread,
};
use tf_base::{console::Stream, os::Interrupt};
use tf_protocol::member::Report;

pub enum Event {
    Report(JobId, Box<Report>),
    /// The member has closed its streams.
    Ended(JobId),
    /// `None` if stdin is closed.
    Answer(Option<String>),
    Interrupt(Interrupt),
}

pub fn listen_to_member(id: JobId, child: &mut Child, events: Sender<Event>) {
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    thread::spawn(move || {
        let send = |report| drop(events.send(Event::Report(id, Box::new(report))));
        let mut failures = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| {
                for report in stdout.into_iter().flat_map(tf_member::reports) {
                    match report {
                        Report::Failed(_) => failures.push(report),
                        other => send(other),
                    }
                }
            });
            for line in stderr
                .into_iter()
                .flat_map(|stderr| BufReader::new(stderr).split(b'\n').map_while(Result::ok))
            {
                let text = String::from_utf8_lossy(&line).into_owned() + "\n";
                send(Report::Output { stream: Stream::Stderr, text });
            }
        });
        // The member's error is held back so that it follows all that the member wrote to stderr.
        failures.into_iter().for_each(send);
        let _ = events.send(Event::Ended(id));
    });
}

pub fn listen_for_answer(events: Sender<Event>) {
    thread::spawn(move || {
        let _ = events.send(Event::Answer(io::stdin().lines().next().and_then(Result::ok)));
    });
}
