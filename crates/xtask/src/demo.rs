use anyhow::Result;
use testkit::{OfflineBazel, Remote, Toolbox, run};

pub fn show(toolbox: &Toolbox) -> Result<()> {
    let helpers = testkit::build_helpers()?;
    let scratch = tempfile::tempdir()?;
    let bazel = OfflineBazel::new(
        toolbox,
        &helpers,
        scratch.path().join("basic"),
        scratch.path().join("bazel"),
    );
    testkit::copy_example("basic", &bazel.workspace)?;
    let remote = Remote::start(toolbox)?;
    bazel.connect(&remote)?;
    crate::outlive_interrupts()?;

    let commands =
        [("app", "terraform"), ("tofu_app", "tofu")].into_iter().flat_map(|(package, engine)| {
            [
                format!("run //{package}:providers_lock.update"),
                format!("test //{package}/..."),
                format!("run //{package}:{engine} -- plan"),
                format!("run //{package}:{engine} -- apply -auto-approve"),
            ]
        });
    let outcome = commands.into_iter().try_for_each(|line| {
        println!("\n$ bazel {line}");
        run(bazel
            .command(&remote)
            .env("XDG_STATE_HOME", scratch.path().join("state"))
            .args(line.split(' ')))
    });
    bazel.shut_down();
    outcome?;
    println!(
        "\nThat was a scratch copy of examples/basic, now removed. To try a workspace by hand: cargo xtask bazel <dir> <args>"
    );
    Ok(())
}
