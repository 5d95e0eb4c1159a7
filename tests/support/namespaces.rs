//! User namespaces, in which a case can mount a disk or give up the powers of root.

use crate::TestContext;

/// Set this to pass over the cases that need them, on a host that has none.
const SKIP_NAMESPACES: &str = "RULES_TERRAFORM_SKIP_NAMESPACES";

/// Whether the user has opted out. If not, this fails the case unless `unshare` works here.
#[must_use]
pub fn skips_namespaces(context: &TestContext) -> bool {
    if std::env::var_os(SKIP_NAMESPACES).is_some_and(|value| !value.is_empty()) {
        eprintln!("{SKIP_NAMESPACES} is set, so this case is not run");
        return true;
    }
    let tried = context.command("unshare", "-rm mount -t tmpfs tmpfs .").output();
    assert!(
        tried.as_ref().is_ok_and(|output| output.status.success()),
        "`unshare -rm` cannot mount a file system on this host: {tried:?}\n\
         To go without the cases that need it, set {SKIP_NAMESPACES}=1"
    );
    false
}
