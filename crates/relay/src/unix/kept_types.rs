//! Learns which types one run of the engine needs.

use crate::{Query, Schema, Words};
use std::{
    process::{Command, Stdio},
    time::Duration,
};
use tf_base::{Result, os};
use tokio::sync::OnceCell;

/// Waiting any longer would cost more than the whole schema does.
const TIME_TO_READ_STATE: Duration = Duration::from_secs(10);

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

    /// Only the first call reads it.
    pub async fn read_state_after_engine(&self) -> Option<&Words> {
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
        let command = query.command();
        let reading = tokio::task::spawn_blocking(|| words_printed_by(command));
        tokio::time::timeout(TIME_TO_READ_STATE, reading).await.ok()?.ok()?
    }
}

fn words_printed_by(mut command: Command) -> Option<Words> {
    os::end_with_this_thread(&mut command);
    let printed = command.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    if !printed.status.success() {
        return None;
    }
    let mut words = Words::default();
    words.add(&printed.stdout);
    Some(words)
}
