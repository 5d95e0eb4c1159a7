//! All that a run waits for arrives on one channel.

use crate::jobs::JobId;
use std::{
    io::{self, BufRead, BufReader},
    process::Child,
    sync::mpsc::Sender,
    thread,
};
use tf_engine::{member, os::Interrupt};
use tf_manifest::member::Report;

pub enum Event {
    Report(JobId, Report),
    /// The member has closed its streams.
    Ended(JobId),
    /// `None` if stdin is closed.
    Answer(Option<String>),
    Interrupt(Interrupt),
}

pub fn listen_to_member(id: JobId, child: &mut Child, events: Sender<Event>) {
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    thread::spawn(move || {
        let send = |report| drop(events.send(Event::Report(id, report)));
        thread::scope(|scope| {
            scope.spawn(|| stdout.into_iter().flat_map(member::reports).for_each(send));
            for line in stderr
                .into_iter()
                .flat_map(|stderr| BufReader::new(stderr).split(b'\n').map_while(Result::ok))
            {
                send(Report::Said {
                    is_stderr: true,
                    text: String::from_utf8_lossy(&line).into_owned() + "\n",
                });
            }
        });
        let _ = events.send(Event::Ended(id));
    });
}

pub fn listen_for_answer(events: Sender<Event>) {
    thread::spawn(move || {
        let _ = events.send(Event::Answer(io::stdin().lines().next().and_then(Result::ok)));
    });
}
