//! A real server that a case starts on loopback, and that ends with the case.

use anyhow::{Result, bail};
use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Daemon {
    pub address: SocketAddr,
    child: Child,
    /// Holds its log, and whatever else it stores.
    dir: TempDir,
}

impl Daemon {
    /// `command` gets the address to listen on, and a directory. This returns once the server listens.
    pub fn start(command: impl FnOnce(SocketAddr, &std::path::Path) -> Command) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let dir = tempfile::tempdir()?;
        let log = fs_err::File::create(dir.path().join("log"))?.into_file();
        let mut command = command(address, dir.path());
        let child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        let mut daemon = Self { address, child, dir };

        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            if daemon.child.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                bail!("{} did not start:\n{}", command.get_program().display(), daemon.log()?);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(daemon)
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs_err::read_to_string(self.dir.path().join("log"))?)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
