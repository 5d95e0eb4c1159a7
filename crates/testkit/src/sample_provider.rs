//! The provider in `tests/provider`, which is built once for each state of its sources.

use crate::{ProviderRelease, Toolbox, archive, checkout, run};
use anyhow::Result;
use std::path::Path;
use zip::CompressionMethod::Stored;

impl Toolbox {
    /// `hashicorp/sample`. Its release 5.0.0 speaks protocol 5, and 6.0.0 speaks 6.
    pub fn sample_provider(&self, protocol: u8) -> Result<ProviderRelease> {
        let sources = checkout().join("tests/provider");
        let name = format!("sample-{}", &digest_of_files(&sources)?[..8]);
        let dir = self.dir.join(&name);
        let mut build = self.go("go")?;
        fs_err::create_dir_all(&dir)?;
        // The first build takes a minute, in which other cases may install what they need.
        let turn = fs_err::File::create(dir.join("lock"))?.into_file();
        turn.lock()?;

        let version = format!("{protocol}.0.0");
        let program = dir.join(format!("terraform-provider-sample_v{version}"));
        if !program.exists() {
            let unfinished = dir.join("unfinished");
            // Without its symbols it is a third smaller, and each native command hashes it.
            build.current_dir(sources).args(["build", "-buildvcs=false", "-ldflags=-s -w", "-o"]);
            run(build.arg(&unfinished))?;
            fs_err::rename(unfinished, &program)?;
        }
        let archive = self.pack(&program, &format!("{name}/{version}"), Stored)?;
        ProviderRelease::real("sample", &version, program, archive)
    }
}

fn digest_of_files(dir: &Path) -> Result<String> {
    let mut contents = Vec::new();
    for entry in walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name() {
        contents.extend(fs_err::read(entry?.path())?);
    }
    Ok(archive::sha256(&contents))
}
