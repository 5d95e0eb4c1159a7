//! Sealed plans and state, and the engine, which knows only clear ones.
//!
//! All our code goes by the path that the user gave. Only a start of the engine gets a clear copy.

use std::{io::Write, path::Path};
use tempfile::NamedTempFile;
use tf_base::{Result, files, os};
use tf_engine::{EngineCommand, Invocation};
use tf_stage::seal::{self, Recipients};

/// `command` for an engine that runs in `dir`, with a clear copy in place of each sealed plan or state.
/// Where the system cannot keep a copy in memory, it is a private file that lasts as long as the list.
pub(crate) fn open_for_engine(
    command: &Invocation,
    dir: &Path,
) -> Result<(Invocation, Vec<NamedTempFile>)> {
    let (mut opened, mut copies) = (command.clone(), Vec::new());
    if command.command() == EngineCommand::Fmt {
        return Ok((opened, copies));
    }
    let arguments = opened.arguments_mut().iter_mut();
    for argument in arguments.filter(|is| is.flag.is_none() || is.is_flag("plan")) {
        let Some(file) = argument.input_file().filter(|file| seal::is_sealed(&dir.join(&**file)))
        else {
            continue;
        };
        let content = seal::read(&dir.join(&*file))?;
        let path = match os::path_in_memory(&content) {
            Some(path) => path,
            None => {
                let mut copy = NamedTempFile::new()?;
                copy.write_all(&content)?;
                let path = std::path::absolute(copy.path())?;
                copies.push(copy);
                path
            }
        };
        *file = path.to_string_lossy().into_owned();
    }
    Ok((opened, copies))
}

/// Replaces a file that outlasts the run, and seals it if the user has asked for that. `mode` is as for
/// [`files::replace_with_mode`].
pub(crate) fn write(file: &Path, content: &[u8], mode: Option<u32>) -> Result<()> {
    write_for(Recipients::from_environment()?.as_ref(), file, content, mode)
}

/// The same for these recipients, or in the clear if there are none.
pub(crate) fn write_for(
    recipients: Option<&Recipients>,
    file: &Path,
    content: &[u8],
    mode: Option<u32>,
) -> Result<()> {
    match recipients {
        Some(recipients) => files::replace_with_mode(file, &recipients.seal(content)?, mode),
        None => files::replace_with_mode(file, content, mode),
    }
}
