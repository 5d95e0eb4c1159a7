//! What all connections to one provider share: its schema, and its processes.

use super::{
    connection::Connection,
    grpc::{self, Reply},
    process::Process,
};
use crate::{Query, Relayed, Schema, Words, schema::Identities};
use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::Duration,
};
use tf_base::{Result, os, problem};
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};

/// Waiting any longer would cost more than the whole schema does.
const TIME_TO_READ_STATE: Duration = Duration::from_secs(10);

/// What all providers share.
pub struct Run {
    /// Nobody else can enter this directory.
    pub sockets: PathBuf,
    pub may_configure: bool,
    words: Option<Words>,
    state_query: Option<Query>,
    /// `None` inside if the state cannot be read.
    state_words: OnceCell<Option<Words>>,
}

pub struct Provider {
    pub relayed: Relayed,
    pub run: Arc<Run>,
    /// What the first process has said, unless the runner has brought a schema.
    whole_schema: OnceLock<Schema>,
    cut_schema: OnceCell<Schema>,
    identities: OnceCell<Identities>,
    /// Serves all connections that are not configured. Each call to it holds the lock for reading.
    shared: RwLock<OnceCell<Arc<Process>>>,
    /// The connections that have been configured and may still be in use, oldest first.
    configured: Mutex<VecDeque<Arc<Connection>>>,
    all: Mutex<Vec<Arc<Process>>>,
}

/// The shared process. No connection can take it while this exists.
pub struct Shared<'a> {
    pub process: Arc<Process>,
    _in_use: RwLockReadGuard<'a, OnceCell<Arc<Process>>>,
}

impl Run {
    pub fn new(
        sockets: &Path,
        words: Option<Words>,
        state_query: Option<Query>,
        may_configure: bool,
    ) -> Self {
        let (sockets, state_words) = (sockets.to_owned(), OnceCell::new());
        Self { sockets, may_configure, words, state_query, state_words }
    }

    async fn state_words(&self) -> Option<&Words> {
        let read = || async {
            let Some(query) = &self.state_query else { return Some(Words::default()) };
            let command = query.command();
            let reading = tokio::task::spawn_blocking(|| words_printed_by(command));
            tokio::time::timeout(TIME_TO_READ_STATE, reading).await.ok()?.ok()?
        };
        self.state_words.get_or_init(read).await.as_ref()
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

impl Provider {
    pub fn new(mut relayed: Relayed, run: &Arc<Run>) -> Self {
        let mut schema = relayed.schema.take();
        Self {
            relayed,
            run: Arc::clone(run),
            whole_schema: OnceLock::new(),
            identities: OnceCell::new_with(schema.as_mut().and_then(|it| it.identities.take())),
            cut_schema: OnceCell::new_with(schema),
            shared: RwLock::default(),
            configured: Mutex::default(),
            all: Mutex::default(),
        }
    }

    /// The schema for the engine.
    pub async fn schema(&self) -> Result<&Schema> {
        let cut = || async {
            let state = self.run.state_words().await;
            if self.whole_schema.get().is_none() {
                self.shared_process().await?;
            }
            let whole = self.whole_schema.get().ok_or_else(|| problem!("there is no schema"))?;
            match (&self.run.words, state) {
                (Some(configuration), Some(state)) => whole.cut(configuration, state),
                _ => Ok(whole.clone()),
            }
        };
        self.cut_schema.get_or_try_init(cut).await
    }

    /// `method` is the one by which the engine has asked for them.
    pub async fn identities(&self, method: &str) -> Result<Reply> {
        let ask = || async {
            let reply = self.shared_process().await?.process.call(method, grpc::frame(&[])).await?;
            if reply.is_unimplemented() {
                return Ok(Identities::Unimplemented);
            }
            reply.message().map(|message| Identities::Message(message.to_vec()))
        };
        Ok(match self.identities.get_or_try_init(ask).await? {
            Identities::Unimplemented => Reply::unimplemented(),
            Identities::Message(message) => Reply::of(message),
        })
    }

    /// All that the engine has been told of the schema, if it has asked.
    pub fn given_schema(&self) -> Option<Schema> {
        let identities = self.identities.get().cloned();
        Some(Schema { identities, ..self.cut_schema.get()?.clone() })
    }

    pub async fn shared_process(&self) -> Result<Shared<'_>> {
        let in_use = self.shared.read().await;
        let process = Arc::clone(in_use.get_or_try_init(|| self.start()).await?);
        Ok(Shared { process, _in_use: in_use })
    }

    /// Tells the shared process to stop what it is doing, if there is one.
    pub async fn interrupt_unconfigured(&self, method: &str) -> Result<Reply> {
        let process = self.shared.read().await.get().cloned();
        match process {
            Some(process) => process.call(method, grpc::frame(&[])).await,
            None => Ok(Reply::of(&[])),
        }
    }

    /// A process for this connection alone. It is the shared one once the calls to that have ended, or
    /// else a new one.
    pub async fn process_for(&self, connection: &Arc<Connection>) -> Result<Arc<Process>> {
        if let Some(finished) = self.note_configured(connection) {
            finished.retire().await;
        }
        let shared = self.shared.write().await.take();
        match shared {
            Some(process) => Ok(process),
            None => self.start().await,
        }
    }

    /// Gives a connection that must belong to an earlier phase, if there is one.
    fn note_configured(&self, connection: &Arc<Connection>) -> Option<Arc<Connection>> {
        let most = self.relayed.most_configurations?;
        let mut configured = self.configured.lock().unwrap_or_else(PoisonError::into_inner);
        configured.push_back(Arc::clone(connection));
        if configured.len() > most { configured.pop_front() } else { None }
    }

    /// Every process that was started.
    pub fn processes(&self) -> Vec<Arc<Process>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn start(&self) -> Result<Arc<Process>> {
        let (process, greeting) =
            Process::start(Command::new(&self.relayed.program), &self.run.sockets)?;
        let process = Arc::new(process);
        self.all.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&process));
        process.connect(greeting).await?;
        if process.protocol() != Some(self.relayed.protocol) {
            return Err(problem!("the provider speaks another protocol than it did in the build"));
        }
        // Some providers work only in a process that has been asked for the schema.
        let known = self.cut_schema.get().or(self.whole_schema.get());
        if !known.is_some_and(Schema::is_optional) {
            let schema = process.ask_for_schema().await?;
            self.whole_schema.get_or_init(|| schema);
        }
        Ok(process)
    }
}
