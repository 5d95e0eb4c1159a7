//! Makes git give the same answers in a copy of a repository as in the repository itself.
//!
//! The copy has a `.git` of its own, which is delivered like any other directory. Three things need more:
//! the stage has files of ours that git must not see, git's settings may depend on the repository's
//! path, and the index must not take our marks home.

mod index;

pub(crate) use index::Copies;

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io::{Read, Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};
use tf_base::{Result, files, os, problem};

/// Nothing is to watch the copy, or to go on tidying it when the run has ended.
const SETTINGS: &str = "[core]
fsmonitor = false
untrackedCache = false
[gc]
auto = 0
[maintenance]
auto = false
";

/// A run that a git hook starts has these. They would lead our own calls to another repository.
const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub(crate) struct Repository {
    /// The top of the copy.
    top: PathBuf,
    original: PathBuf,
    git_dir: PathBuf,
    /// Holds our settings, what is hidden, and the index as the run found it.
    scratch: PathBuf,
    /// For a linked worktree or a submodule: its own `HEAD`, and what that held at the start.
    linked_head: Option<(PathBuf, Vec<u8>)>,
}

/// Whether the path lies in a `.git`.
pub(crate) fn is_inside(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

/// Whether a file in a `.git` only says that some git is at work there.
pub(crate) fn is_lock(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("lock"))
}

/// Whether the path lies among a repository's objects, whose content follows from their names.
pub(crate) fn is_object(path: &Path) -> bool {
    let in_git_dir = path.iter().skip_while(|part| *part != ".git");
    in_git_dir.take_while(|part| *part != "refs").any(|part| part == "objects")
}

/// Whether a file in a `.git` says at which commit a branch, or the checkout itself, stands.
pub(crate) fn is_branch(path: &Path) -> bool {
    let path = files::slashed(path);
    path.ends_with("/.git/HEAD") || path.contains("/.git/refs/heads/")
}

/// Whether a file in a `.git` is an index.
pub(crate) fn is_index(path: &Path) -> bool {
    path.ends_with("index")
        && path.with_file_name("HEAD").is_file()
        && path.with_file_name("config").is_file()
}

/// Its time is kept, because git goes by that to tell which entries it can trust.
pub(crate) fn copy_index(from: &Path, to: &Path, copies: &Copies) -> Result<()> {
    let mut file = match fs_err::File::open(from) {
        Err(error) if files::is_absence(&error) => return Ok(files::remove(to)?),
        file => file?,
    };
    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    index::fit_to_copies(&mut content, copies);
    files::write(to, &content[..], false)?;
    Ok(os::set_modified(to, file.metadata()?.modified()?)?)
}

impl Repository {
    /// `None` if there is no repository, or no git to ask about it.
    pub fn open(
        top: &Path,
        original: &Path,
        scratch: &Path,
        copies: &Copies,
    ) -> Result<Option<Self>> {
        let (top, original, scratch) = (top.to_owned(), original.to_owned(), scratch.to_owned());
        let mut repository =
            Self { git_dir: top.join(".git"), top, original, scratch, linked_head: None };
        if !repository.git_dir.exists() {
            return Ok(None);
        }
        fs_err::create_dir(&repository.scratch)?;
        if repository.git_dir.is_file() || repository.git_dir.is_symlink() {
            repository.separate_linked_dir(copies)?;
        }
        // Where git cannot work for us, it cannot for any other program either.
        let asked = git(&repository.top, &["rev-parse", "--git-dir"], b"");
        if asked.is_err() {
            return Ok(None);
        }
        repository.write_settings()?;
        if repository.index().exists() {
            // Git replaces its index, and never changes it in place.
            fs_err::hard_link(repository.index(), repository.scratch.join("index"))?;
        }
        Ok(Some(repository))
    }

    pub fn index(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    /// The name and value of a setting that gives git ours, in this repository and those inside it.
    pub fn setting(&self) -> (String, PathBuf) {
        let literal = |dir: &Path| {
            let escape = |c: char| if "*?[\\".contains(c) { format!("\\{c}") } else { c.into() };
            files::slashed(dir).chars().map(escape).collect::<String>()
        };
        let slot = self.scratch.ancestors().nth(2).unwrap_or(&self.top);
        (format!("includeIf.gitdir:{}/.path", literal(slot)), self.scratch.join("settings"))
    }

    /// Has git take these paths of the copy, and all below them, for unchanged or ignored.
    pub fn hide(&self, paths: &[PathBuf]) -> Result<()> {
        let names = paths.iter().filter_map(|path| path.strip_prefix(&self.top).ok());
        let names: BTreeSet<_> = names.filter(|name| !is_inside(name)).collect();
        if names.is_empty() {
            return Ok(());
        }
        let mut ignored =
            fs_err::OpenOptions::new().append(true).open(self.scratch.join("ignore"))?;
        let mut tracked = Vec::new();
        for batch in Vec::from_iter(names.iter().map(|name| files::slashed(name))).chunks(200) {
            for name in batch {
                let escape =
                    |c: char| if "*?[\\ ".contains(c) { format!("\\{c}") } else { c.into() };
                writeln!(ignored, "/{}", name.chars().map(escape).collect::<String>())?;
            }
            let mut arguments = vec!["--literal-pathspecs", "ls-files", "-z", "--stage", "--"];
            arguments.extend(batch.iter().map(String::as_str));
            for entry in records(&git(&self.top, &arguments, b"")?) {
                let (details, name) = split_entry(entry);
                // A file with a conflict has no entry that could be marked.
                if details.ends_with(b" 0") {
                    tracked.extend([name, b"\0"].concat());
                }
            }
        }
        if !tracked.is_empty() {
            git(&self.top, &["update-index", "--assume-unchanged", "-z", "--stdin"], &tracked)?;
        }
        Ok(())
    }

    /// Repeats in the user's index what the run has changed in the copy's. Their objects must be there.
    pub fn deliver_index(&self) -> Result<()> {
        let list = |index: &Path| {
            let mut command = git_command(&self.top);
            run(command.env("GIT_INDEX_FILE", index).args(["ls-files", "-z", "--stage"]), b"")
        };
        let (before, now) = (list(&self.scratch.join("index"))?, list(&self.index())?);
        let (before, now) =
            (BTreeSet::from_iter(records(&before)), BTreeSet::from_iter(records(&now)));
        let changed: BTreeSet<_> =
            before.symmetric_difference(&now).map(|entry| split_entry(entry).1).collect();
        let mut updates = Vec::new();
        for entry in before.iter().filter(|entry| changed.contains(split_entry(entry).1)) {
            // An entry with the mode 0 removes the path.
            let after_mode = entry.iter().position(|byte| *byte == b' ').unwrap_or(0);
            updates.extend([b"0", &entry[after_mode..], b"\0"].concat());
        }
        for entry in now.iter().filter(|entry| changed.contains(split_entry(entry).1)) {
            updates.extend([entry, &b"\0"[..]].concat());
        }
        if !updates.is_empty() {
            git(&self.original, &["update-index", "-z", "--index-info"], &updates)?;
            git(&self.original, &["update-index", "-q", "--unmerged", "--refresh"], b"")?;
        }
        Ok(())
    }

    /// Does for a linked worktree what delivering `.git` does for any other.
    pub fn deliver_linked_head(&self) -> Result<()> {
        let Some((original, before)) = &self.linked_head else { return Ok(()) };
        let now = fs_err::read(self.git_dir.join("HEAD"))?;
        if now != *before && fs_err::read(original)? != *before {
            let now = String::from_utf8_lossy(&now);
            return Err(problem!("both this run and something else have moved git's HEAD")
                .fix(format!("the run left it at {}. Check that out if you want it", now.trim())));
        }
        if now != *before { files::replace(original, &now) } else { Ok(()) }
    }

    /// Whether the index lies where no snapshot of the stage shows its changes.
    pub fn is_linked(&self) -> bool {
        self.linked_head.is_some()
    }

    /// A linked worktree has its `HEAD` and index elsewhere. The copy gets its own, and shares the rest.
    fn separate_linked_dir(&mut self, copies: &Copies) -> Result<()> {
        let pointer = self.original.join(".git");
        let own = if pointer.is_dir() {
            pointer
        } else {
            let text = fs_err::read_to_string(pointer)?;
            self.original.join(text.trim_start_matches("gitdir:").trim())
        };
        let Some(head) = files::read_if_present(&own.join("HEAD"))? else { return Ok(()) };
        let common = files::read_text_if_present(&own.join("commondir"))?;
        let common = fs_err::canonicalize(own.join(common.unwrap_or_default().trim()))?;

        self.git_dir = self.scratch.join("dir");
        fs_err::create_dir_all(self.git_dir.join("info"))?;
        for entry in fs_err::read_dir(&own)? {
            let (entry, dir) = (entry?, &self.git_dir);
            if entry.file_type()?.is_file() && !is_lock(&entry.path()) {
                let to = dir.join(entry.file_name());
                crate::fill::copy_with_time(&entry.path(), &to, &entry.metadata()?)?;
            }
        }
        copy_index(&own.join("index"), &self.index(), copies)?;
        if let Some(patterns) = files::read_if_present(&own.join("info/sparse-checkout"))? {
            fs_err::write(self.git_dir.join("info/sparse-checkout"), patterns)?;
        }
        fs_err::write(self.git_dir.join("commondir"), common.as_os_str().as_encoded_bytes())?;
        let pointer = format!("gitdir: {}\n", files::slashed(&self.git_dir));
        files::write(&self.top.join(".git"), pointer.as_bytes(), false)?;
        self.linked_head = Some((own.join("HEAD"), head));
        Ok(())
    }

    fn write_settings(&self) -> Result<()> {
        let (file, ignore) = (self.setting().1, self.scratch.join("ignore"));
        fs_err::write(&file, "")?;
        let add = |key: &str, value: &str| {
            git(&self.top, &["config", "--file", &file.to_string_lossy(), "--add", key, value], b"")
        };
        // `includeIf "gitdir:~/work/"` chooses a user's name and key by where the repository lies.
        let (native, here) = (settings_in(&self.original)?, settings_in(&self.top)?);
        let lacking =
            BTreeSet::from_iter(native.iter().filter(|one| !here.contains(one)).map(|one| &one.0));
        for (key, value) in native.iter().filter(|(key, _)| lacking.contains(key)) {
            add(key, value)?;
        }

        let users = native.iter().rfind(|(key, _)| key == "core.excludesfile");
        let home = std::env::home_dir().unwrap_or_default();
        let users = match users.map(|(_, file)| (file.strip_prefix("~/"), file)) {
            Some((Some(in_home), _)) => home.join(in_home),
            Some((None, file)) => self.original.join(file),
            None => files::path_from_environment("XDG_CONFIG_HOME")
                .unwrap_or(home.join(".config"))
                .join("git/ignore"),
        };
        // Git too goes on without a file that it cannot read.
        fs_err::write(&ignore, [fs_err::read(users).unwrap_or_default(), b"\n".into()].concat())?;
        add("core.excludesFile", &files::slashed(&ignore))?;
        Ok(fs_err::OpenOptions::new().append(true).open(&file)?.write_all(SETTINGS.as_bytes())?)
    }
}

/// Each key and value, weakest first, apart from those that include other files.
fn settings_in(dir: &Path) -> Result<Vec<(String, String)>> {
    let listed = git(dir, &["config", "--list", "-z"], b"")?;
    let mut settings = Vec::new();
    for setting in records(&listed).map(String::from_utf8_lossy) {
        let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
        if !key.starts_with("include") {
            settings.push((key.to_owned(), value.to_owned()));
        }
    }
    Ok(settings)
}

fn records(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// The mode, object and stage of a line of `ls-files --stage`, and its path.
fn split_entry(entry: &[u8]) -> (&[u8], &[u8]) {
    let tab = entry.iter().position(|byte| *byte == b'\t').unwrap_or(0);
    (&entry[..tab], &entry[tab + 1..])
}

fn git_command(dir: &Path) -> Command {
    let mut command = Command::new("git");
    for name in LOCATING_VARIABLES {
        command.env_remove(name);
    }
    // Our own calls must start no daemon, and find no repository above a broken one.
    command.current_dir(dir).env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir));
    command.args(["-c", "core.fsmonitor=false"]);
    command
}

fn git(dir: &Path, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    run(git_command(dir).args(arguments), input)
}

fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let output = command.stdin(file).output()?;
    if !output.status.success() {
        return Err(problem!("git has failed\n{}", String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(output.stdout)
}
