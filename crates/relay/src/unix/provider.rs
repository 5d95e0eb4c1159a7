//! What all connections to one provider share: its schema, and its processes.

use super::{
    connection::Connection,
    grpc::{self, Reply},
    kept_types::KeptTypes,
    process::Process,
};
use crate::{Relayed, Schema, schema::Identities};
use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};
use tf_base::{Result, files, problem};
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};

/// What all providers share.
pub struct Run {
    /// Nobody else can enter this directory.
    pub sockets: PathBuf,
    pub may_configure: bool,
    pub kept_types: KeptTypes,
}

pub struct Provider {
    pub relayed: Relayed,
    pub run: Arc<Run>,
    /// What the provider has said, to this relay or to another. It is not needed if the runner has brought a schema.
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

impl Provider {
    pub fn new(mut relayed: Relayed, run: &Arc<Run>) -> Self {
        let mut schema = relayed.schema.take();
        let shared = relayed.shared_schema.as_deref().and_then(read_shared);
        Self {
            relayed,
            run: Arc::clone(run),
            whole_schema: shared.map_or_else(OnceLock::new, OnceLock::from),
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
            // The provider is starting meanwhile.
            self.run.kept_types.read_state_after_engine().await;
            if self.whole_schema.get().is_none() {
                self.shared_process().await?;
            }
            let whole = self.whole_schema.get().ok_or_else(|| problem!("there is no schema"))?;
            self.run.kept_types.cut(whole).await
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
        let finished = self.take_finished();
        lock(&self.configured).push_back(Arc::clone(connection));
        retire(finished).await;
        let shared = self.shared.write().await.take();
        match shared {
            Some(process) => Ok(process),
            None => self.start().await,
        }
    }

    /// For a connection that the engine is about to configure. If there are as many as there can be in
    /// one phase, the oldest is of an earlier phase, and its process is ended.
    pub async fn make_room(&self) {
        retire(self.take_finished()).await;
    }

    fn take_finished(&self) -> Option<Arc<Connection>> {
        let (most, mut configured) = (self.relayed.most_configurations?, lock(&self.configured));
        if configured.len() >= most { configured.pop_front() } else { None }
    }

    /// Every process that was started.
    pub fn processes(&self) -> Vec<Arc<Process>> {
        lock(&self.all).clone()
    }

    async fn start(&self) -> Result<Arc<Process>> {
        let (process, greeting) =
            Process::start(Command::new(&self.relayed.program), &self.run.sockets)?;
        let process = Arc::new(process);
        lock(&self.all).push(Arc::clone(&process));
        process.connect(greeting).await?;
        if process.protocol() != Some(self.relayed.protocol) {
            return Err(problem!("the provider speaks another protocol than it did in the build"));
        }
        // Some providers work only in a process that has been asked for the schema.
        let known = self.cut_schema.get().or(self.whole_schema.get());
        if !known.is_some_and(Schema::is_optional) {
            let schema = process.ask_for_schema().await?;
            if let Some(file) = self.relayed.shared_schema.clone().filter(|_| known.is_none()) {
                let schema = schema.clone();
                // If this fails, each relay asks for itself.
                tokio::task::spawn_blocking(move || files::replace(&file, &schema.to_bytes()?));
            }
            self.whole_schema.get_or_init(|| schema);
        }
        Ok(process)
    }
}

async fn retire(finished: Option<Arc<Connection>>) {
    if let Some(connection) = finished {
        connection.retire().await;
    }
}

fn read_shared(file: &Path) -> Option<Schema> {
    Schema::from_bytes(&files::read_if_present(file).ok()??).ok()
}

/// Nothing panics while it holds one of these.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
