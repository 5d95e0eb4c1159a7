//! One step of the loop between Starlark and this program.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tf_base::{Problem, Result, digest, files};

/// Why some work has no result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// It waits for a download.
    Pending,
    /// A failure that follows from the files, such as a version that was never published. It is
    /// remembered, and fails only the targets that need the thing.
    Permanent(Problem),
    /// A failure that may go away or depends on the caller, such as a timeout or a 401. It too
    /// fails only the targets that need the thing, but the next command tries again.
    Transient(Problem),
}

pub type StepResult<T> = Result<T, Stop>;

/// Turns a failure into a result. Only a step that waits for Bazel still stops.
pub fn settled<T>(outcome: StepResult<T>) -> StepResult<Result<T>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Permanent(problem) | Stop::Transient(problem)) => Ok(Err(problem)),
        Err(Stop::Pending) => Err(Stop::Pending),
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Transient(problem)
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Transient(error.into())
    }
}

impl Stop {
    pub fn map_problem(self, change: impl FnOnce(Problem) -> Problem) -> Self {
        match self {
            Self::Pending => Self::Pending,
            Self::Permanent(problem) => Self::Permanent(change(problem)),
            Self::Transient(problem) => Self::Transient(change(problem)),
        }
    }

    /// Says what could not be done.
    pub fn context(self, message: impl Into<String>) -> Self {
        self.map_problem(|problem| problem.context(message))
    }
}

#[derive(Deserialize)]
struct Input<R> {
    request: R,
    /// Whether each download that was asked for has succeeded, by its output.
    downloaded: BTreeMap<String, bool>,
    notes: PathBuf,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Reply<T> {
    Done(T),
    Download(Vec<Download>),
    Error(String),
}

/// What Bazel's downloader is asked for.
#[derive(Serialize)]
pub struct Download {
    /// One, or none to look only in the repository cache. Bazel prints it if the download fails, so it
    /// must hold no secret.
    pub urls: Vec<String>,
    /// The user's name and password.
    pub login: Option<(String, String)>,
    /// Empty accepts any content.
    pub sha256: String,
    /// Relative to the scratch directory.
    pub output: String,
    /// For Bazel's progress message.
    pub what: String,
}

pub struct Step {
    pub scratch: PathBuf,
    /// A directory in the output base, for what must outlast one fetch. It may not exist yet.
    pub notes: PathBuf,
    downloaded: BTreeMap<String, bool>,
    wanted: Mutex<BTreeMap<String, Download>>,
    in_flight: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

pub fn run<R: DeserializeOwned, T: Serialize>(
    scratch: &Path,
    job: impl FnOnce(&Step, R) -> StepResult<T>,
) -> Result<()> {
    let Input { request, downloaded, notes } = files::read_json(&scratch.join("step.json"))?;
    // An evaluation that was cut short may have left its answers.
    if BTreeMap::is_empty(&downloaded) {
        empty(scratch)?;
    }
    let step = Step {
        scratch: std::path::absolute(scratch)?,
        notes,
        downloaded,
        wanted: Mutex::default(),
        in_flight: Mutex::default(),
    };
    let reply = match job(&step, request) {
        Ok(result) => Reply::Done(result),
        Err(Stop::Pending) => {
            Reply::Download(std::mem::take(&mut *lock(&step.wanted)).into_values().collect())
        }
        Err(Stop::Permanent(problem) | Stop::Transient(problem)) => {
            Reply::Error(problem.to_string())
        }
    };
    if !matches!(reply, Reply::Download(_)) {
        empty(scratch)?;
    }
    files::write_json(&scratch.join("reply.json"), &reply)
}

fn empty(scratch: &Path) -> std::io::Result<()> {
    files::remove(scratch).and_then(|()| fs_err::create_dir(scratch))
}

impl Step {
    /// Whether Bazel could download this output, if it has tried.
    pub fn outcome_of(&self, output: &str) -> Option<bool> {
        self.downloaded.get(output).copied()
    }

    /// Asks Bazel for a download. The caller then stops with [`Stop::Pending`].
    pub fn ask_for(&self, download: Download) {
        lock(&self.wanted).insert(download.output.clone(), download);
    }

    /// Does `work` once in the whole loop, however many steps and threads ask for it.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &[&str],
        work: impl FnOnce() -> StepResult<T>,
    ) -> StepResult<T> {
        let name = format!("answer-{}", digest::fingerprint(key));
        let turn = Arc::clone(lock(&self.in_flight).entry(name.clone()).or_default());
        let _turn = lock(&turn);
        let path = self.scratch.join(name);
        if path.exists() {
            return files::read_json(&path)?;
        }
        let outcome = work();
        if !matches!(outcome, Err(Stop::Pending)) {
            files::write_json(&path, &outcome)?;
        }
        outcome
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
