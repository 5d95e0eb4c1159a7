//! A Bazel server takes ten seconds to start, so the cases take turns on two of them.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use support::{HELPERS, TOOLBOX};
use tempfile::TempDir;
use testkit::OfflineBazel;

const SERVERS: usize = 2;

pub struct Pool {
    dir: TempDir,
    free: Mutex<Vec<usize>>,
    returned: Condvar,
}

pub static POOL: LazyLock<Pool> = LazyLock::new(|| {
    // The exit handler needs both, and must not be the first to ask for them.
    LazyLock::force(&TOOLBOX);
    LazyLock::force(&HELPERS);
    // SAFETY: the function is `extern "C"`, and lives as long as the program.
    unsafe { libc::atexit(shut_down) };
    let (dir, free) = (tempfile::tempdir().unwrap(), Mutex::new((0..SERVERS).collect()));
    Pool { dir, free, returned: Condvar::new() }
});

/// The sole use of one server, until it is dropped.
pub struct Lease {
    number: usize,
    pub bazel: OfflineBazel,
}

impl Pool {
    pub fn lease(&self) -> Lease {
        let mut free =
            self.returned.wait_while(self.free.lock().unwrap(), |free| free.is_empty()).unwrap();
        let number = free.pop().unwrap();
        Lease { number, bazel: self.bazel(number) }
    }

    fn bazel(&self, number: usize) -> OfflineBazel {
        let dir = self.dir.path().canonicalize().unwrap().join(number.to_string());
        OfflineBazel::new(&TOOLBOX, &HELPERS, dir.join("checkout"), dir.join("bazel"))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        POOL.free.lock().unwrap_or_else(PoisonError::into_inner).push(self.number);
        POOL.returned.notify_one();
    }
}

/// The test harness has no teardown of its own.
extern "C" fn shut_down() {
    (0..SERVERS).for_each(|number| POOL.bazel(number).shut_down());
    support::remove_tree(POOL.dir.path());
}
