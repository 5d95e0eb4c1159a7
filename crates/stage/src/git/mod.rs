//! Makes git give the same answers in a copy of a repository as in the repository itself.
//!
//! The copy has a `.git` of its own, which is delivered like any other directory. Three things need more:
//! the stage has files of ours that git must not see, git's settings may depend on the repository's
//! path, and the index must not take our marks home.

mod dirs;
mod index;

pub(crate) use dirs::*;
pub(crate) use index::Copies;

use std::{
    collections::{BTreeSet, HashSet},
    io::{Read, Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};
use tf_base::{Result, files, os, os::FileIdentity, problem};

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
}

/// The files that an index knows as they are. If it cannot be read, there are only more hard links.
pub(crate) fn files_known_to(index: &Path) -> HashSet<FileIdentity> {
    index::identities(&fs_err::read(index).unwrap_or_default())
}

/// Whether two indexes differ only in what they know of the files' times.
pub(crate) fn have_same_entries(index: &Path, other: &Path) -> bool {
    let entries = |index: &Path| entries_of(index.parent()?, index).ok();
    entries(index).is_some_and(|own| Some(own) == entries(other))
}

/// Each has a letter for its marks, a space, and what `update-index --index-info` takes.
fn entries_of(git_dir: &Path, index: &Path) -> Result<Vec<u8>> {
    let mut command = git_command(git_dir);
    command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", git_dir).env("GIT_INDEX_FILE", index);
    run(command.args(["ls-files", "-z", "-t", "--stage"]), b"")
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
    pub fn open(top: &Path, original: &Path, scratch: &Path) -> Result<Option<Self>> {
        let Some(git_dir) = own_dir(top)? else { return Ok(None) };
        // Where git cannot work for us, it cannot for any other program either.
        if git(top, &["rev-parse", "--git-dir"], b"").is_err() {
            return Ok(None);
        }
        if Some(&git_dir) == own_dir(original)?.as_ref() {
            return Err(problem!(
                "{} names its repository by an absolute path",
                original.join(".git").display()
            )
            .fix("make the path in that file a relative one"));
        }
        let (top, original, scratch) = (top.to_owned(), original.to_owned(), scratch.to_owned());
        let repository = Self { top, original, git_dir, scratch };
        fs_err::create_dir(&repository.scratch)?;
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
        self.ignore(names.iter().copied())?;
        let mut tracked = Vec::new();
        for batch in Vec::from_iter(names.iter().map(|name| files::slashed(name))).chunks(200) {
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

    /// Undoes [`Self::hide`] for one file.
    pub fn show(&self, path: &Path) -> Result<()> {
        let Ok(name) = path.strip_prefix(&self.top) else { return Ok(()) };
        let file = self.scratch.join("ignore");
        let lines = String::from_utf8_lossy(&fs_err::read(&file)?).replace(&ignore_line(name), "");
        fs_err::write(file, lines)?;
        let name = files::slashed(name);
        let tracked = git(&self.top, &["--literal-pathspecs", "ls-files", "-z", "--", &name], b"")?;
        git(&self.top, &["update-index", "--no-assume-unchanged", "-z", "--stdin"], &tracked)
            .map(drop)
    }

    fn ignore<'a>(&self, names: impl Iterator<Item = &'a Path>) -> Result<()> {
        let mut file = fs_err::OpenOptions::new().append(true).open(self.scratch.join("ignore"))?;
        Ok(file.write_all(names.map(ignore_line).collect::<String>().as_bytes())?)
    }

    /// Repeats in the user's index what the run has changed in the copy's. Their objects must be there.
    pub fn deliver_index(&self) -> Result<()> {
        let before = entries_of(&self.git_dir, &self.scratch.join("index"))?;
        let now = entries_of(&self.git_dir, &self.index())?;
        if before == now {
            return Ok(());
        }
        let [before, now] = [&before, &now].map(|entries| BTreeSet::from_iter(records(entries)));
        let changed: BTreeSet<_> =
            before.symmetric_difference(&now).map(|entry| split_entry(entry).1).collect();
        let is_changed = |entry: &&&[u8]| changed.contains(split_entry(entry).1);
        let (mut updates, mut outside_sparse_checkout) = (Vec::new(), Vec::new());
        for entry in before.iter().filter(is_changed) {
            // An entry with the mode 0 removes the path.
            updates.extend([b"0", &entry["H 100644".len()..], b"\0"].concat());
        }
        for entry in now.iter().filter(is_changed) {
            updates.extend([&entry["H ".len()..], b"\0"].concat());
            if entry.starts_with(b"S ") {
                outside_sparse_checkout.extend([split_entry(entry).1, b"\0"].concat());
            }
        }
        let update = |flags: &[&str], input| {
            git(&self.original, &[&["update-index"], flags].concat(), input)
        };
        update(&["-z", "--index-info"], &updates)?;
        update(&["--skip-worktree", "-z", "--stdin"], &outside_sparse_checkout)?;
        update(&["-q", "--unmerged", "--refresh"], b"").map(drop)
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

/// The pattern that matches just this path.
fn ignore_line(name: &Path) -> String {
    let escape = |c: char| if "*?[\\ ".contains(c) { format!("\\{c}") } else { c.into() };
    format!("\n/{}\n", files::slashed(name).chars().map(escape).collect::<String>())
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
