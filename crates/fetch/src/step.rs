//! One step of the loop between Starlark and this program.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tf_engine::files;
use tf_lockfile::hash;
use tf_manifest::Problem;

/// Why some work has no result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// It waits for a download.
    Pending,
    /// It follows from the files, so it is carried to the targets that it concerns.
    Lasting(Problem),
    /// It may pass or depend on the caller, so it fails the evaluation and is never remembered.
    Passing(Problem),
}

pub type Outcome<T> = Result<T, Stop>;

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Passing(Problem::new(format!("{error:#}")))
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Passing(Problem::new(error))
    }
}

impl Stop {
    pub fn map_problem(self, change: impl FnOnce(Problem) -> Problem) -> Self {
        match self {
            Self::Pending => Self::Pending,
            Self::Lasting(problem) => Self::Lasting(change(problem)),
            Self::Passing(problem) => Self::Passing(change(problem)),
        }
    }

    /// Says what was being done.
    pub fn during(self, what: &str) -> Self {
        self.map_problem(|problem| Problem {
            message: format!("{what}: {}", problem.message),
            ..problem
        })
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
    url: String,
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
    job: impl FnOnce(&Step, R) -> Outcome<T>,
) -> anyhow::Result<()> {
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
        Err(Stop::Lasting(problem) | Stop::Passing(problem)) => Reply::Error(problem.to_string()),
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
        url: &str,
        sha256: Option<&str>,
    ) -> Outcome<Option<PathBuf>> {
        let sha256 = sha256.unwrap_or("");
        let output = format!("download-{}", hash::fingerprint(&[url, sha256]));
        match self.downloaded.get(&output) {
            Some(&succeeded) => Ok(succeeded.then(|| self.scratch.join(&output))),
            None if sha256.is_empty() && !can_download_unchecked(url) => {
                Err(Stop::Lasting(Problem::new(format!(
                    "Bazel downloads {} only over https, or with a checksum",
                    tf_address::redact(url)
                ))))
            }
            None => {
                let download = Download {
                    url: url.to_owned(),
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
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        let name = format!("answer-{}", hash::fingerprint(key));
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

pub fn can_download_unchecked(url: &str) -> bool {
    !url.to_ascii_lowercase().starts_with("http:")
}

/// Bazel prints why a download failed, but does not tell us.
pub fn download_failed(what: &str, url: &str) -> Stop {
    let problem = Problem::new(format!("cannot download {what} from {}", tf_address::redact(url)));
    Stop::Passing(
        problem.fix("Bazel's warning above gives the cause; mend that and run the command again"),
    )
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
