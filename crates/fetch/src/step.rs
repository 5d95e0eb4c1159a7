//! One step of the loop between Starlark and this program.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tf_address::SafeUrl;
use tf_base::{Problem, Result, digest, files};

/// Why some work has no result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// It waits for a download.
    Pending,
    /// A failure that follows from the files, such as a version that was never published. It is
    /// remembered, and fails only the targets that need the thing.
    Permanent(Problem),
    /// A failure that may go away or depends on the caller, such as a timeout or a 401. It fails
    /// the whole evaluation and is never remembered.
    Transient(Problem),
}

pub type StepResult<T> = Result<T, Stop>;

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
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Reply<T> {
    Done(T),
    Download(Vec<Download>),
    Error(String),
}

#[derive(Serialize)]
struct Download {
    url: SafeUrl,
    sha256: String,
    /// Relative to the scratch directory.
    output: String,
    /// For Bazel's progress message.
    what: String,
}

pub struct Step {
    pub scratch: PathBuf,
    downloaded: BTreeMap<String, bool>,
    wanted: Mutex<BTreeMap<String, Download>>,
    in_flight: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

pub fn run<R: DeserializeOwned, T: Serialize>(
    scratch: &Path,
    job: impl FnOnce(&Step, R) -> StepResult<T>,
) -> Result<()> {
    let Input { request, downloaded } = files::read_json(&scratch.join("step.json"))?;
    // An evaluation that was cut short may have left its answers.
    if BTreeMap::is_empty(&downloaded) {
        empty(scratch)?;
    }
    let step = Step {
        scratch: std::path::absolute(scratch)?,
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
    /// The downloaded file, or `None` if Bazel could not get it with this checksum.
    pub fn download(
        &self,
        what: &str,
        url: &SafeUrl,
        sha256: Option<&str>,
    ) -> StepResult<Option<PathBuf>> {
        let sha256 = sha256.unwrap_or("");
        let output = format!("download-{}", digest::fingerprint(&[url.expose(), sha256]));
        match self.downloaded.get(&output) {
            Some(true) => Ok(Some(self.scratch.join(&output))),
            Some(false) => Ok(None),
            None if sha256.is_empty() && !can_download_unchecked(url) => Err(Stop::Permanent(
                Problem::new(format!("Bazel downloads {url} only over https, or with a checksum")),
            )),
            None => {
                let download = Download {
                    url: url.clone(),
                    sha256: sha256.to_owned(),
                    output: output.clone(),
                    what: what.to_owned(),
                };
                lock(&self.wanted).insert(output, download);
                Err(Stop::Pending)
            }
        }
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

pub fn can_download_unchecked(url: &SafeUrl) -> bool {
    !url.expose().to_ascii_lowercase().starts_with("http:")
}

/// Bazel prints why a download failed, but does not tell us.
pub fn download_failed(what: &str, url: &SafeUrl) -> Stop {
    let problem = Problem::new(format!("cannot download {what} from {url}"));
    Stop::Transient(
        problem.fix("Bazel's warning above gives the cause; mend that and run the command again"),
    )
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
