//! Learns which types one run of the engine needs.

use crate::{Query, Schema, TIME_TO_READ_STATE, Words};
use std::{
    io::Read,
    process::{Child, Stdio},
    time::Duration,
};
use tf_base::{Result, os};
use tokio::{sync::OnceCell, time};

/// A backend's login helper may hold a lock of its own, which the engine's login will need.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);

pub struct KeptTypes {
    /// `None` keeps all.
    words: Option<Words>,
    state_query: Option<Query>,
    /// What the state held before the engine started, and what it holds once the engine has read it.
    /// `None` inside if it could not be read.
    earlier_state: OnceCell<Option<Words>>,
    state: OnceCell<Option<Words>>,
}

impl KeptTypes {
    pub fn new(words: Option<Words>, state_query: Option<Query>) -> Self {
        Self { words, state_query, earlier_state: OnceCell::new(), state: OnceCell::new() }
    }

    pub async fn read_state_before_engine(&self) {
        self.earlier_state.get_or_init(|| self.read_state()).await;
    }

    /// Only the first call reads it, and none does if it could not be read before.
    pub async fn read_state_after_engine(&self) -> Option<&Words> {
        if matches!(self.earlier_state.get(), Some(None)) {
            return None;
        }
        self.state.get_or_init(|| self.read_state()).await.as_ref()
    }

    pub async fn cut(&self, whole: &Schema) -> Result<Schema> {
        let states = [self.read_state_after_engine().await].into_iter();
        let states: Option<Vec<_>> =
            states.chain(self.earlier_state.get().map(Option::as_ref)).collect();
        match (&self.words, states) {
            (Some(words), Some(states)) => whole.cut(words, &states),
            _ => Ok(whole.clone()),
        }
    }

    async fn read_state(&self) -> Option<Words> {
        let Some(query) = &self.state_query else { return Some(Words::default()) };
        time::timeout(TIME_TO_READ_STATE, words_printed_by(query)).await.ok()?
    }
}

/// A query that is under way. Dropping this ends all that it has started.
struct Reading(Child);

impl Drop for Reading {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = os::end_group(&mut self.0, TIME_TO_CLEAN_UP);
        }
    }
}

async fn words_printed_by(query: &Query) -> Option<Words> {
    let mut command = query.command();
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    os::end_with_this_thread(&mut command);
    // The terminal is the engine's. A backend's login helper that needs it is to fail, and not to ask again.
    let mut reading = Reading(os::spawn_without_terminal(&mut command).ok()?);
    let mut stdout = reading.0.stdout.take()?;
    let read = move || {
        let (mut printed, mut words) = (Vec::new(), Words::default());
        stdout.read_to_end(&mut printed).ok()?;
        words.add(&printed);
        Some(words)
    };
    let words = tokio::task::spawn_blocking(read).await.ok()??;
    loop {
        match reading.0.try_wait().ok()? {
            Some(status) if status.success() => return Some(words),
            Some(_) => return None,
            None => time::sleep(Duration::from_millis(1)).await,
        }
    }
}
