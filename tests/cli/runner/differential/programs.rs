//! Seeded scripts that copy, move, write, delete and call git, while planning and while applying. They
//! run natively and through us, and what they see, the checkouts and the states must agree.

use super::{seed, steps};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::Value;
use std::{collections::BTreeMap, path::Path};
use support::{Outcome, TOOLBOX, describe_tree, fixture::*, remove_tree};

const ROUNDS: usize = 4;

const MAIN: &str = r#"
terraform {
  backend "local" {}
}
variable "round" {}
variable "script" {}
data "external" "planning" {
  program = ["sh", "-c", "sh ~/plan${var.round} >> ~/seen; echo \"{\\\"seen\\\": \\\"$(cksum < ~/seen)\\\"}\""]
}
resource "terraform_data" "applying" {
  triggers_replace = data.external.planning.result.seen
  provisioner "local-exec" { command = "sh ~/${var.script}${var.round} >> ~/seen" }
}
"#;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Plain,
    /// The workspace is a directory of the repository, which is large enough for its copy to be kept.
    BelowTheTop,
    LinkedWorktree,
}

#[test]
fn in_a_repository() {
    compare("terraform", Layout::Plain);
}

#[test]
#[ignore = "slow"]
fn below_the_top_of_a_large_repository() {
    compare("tofu", Layout::BelowTheTop);
}

#[test]
#[ignore = "slow"]
fn in_a_linked_worktree() {
    compare("terraform", Layout::LinkedWorktree);
}

fn compare(engine: &'static str, layout: Layout) {
    let mut random = StdRng::seed_from_u64(3 * seed() + layout as u64);
    let context = set_up(engine, layout);
    for (index, script) in steps::scripts(&mut random, 2 * ROUNDS).iter().enumerate() {
        let name = format!("{}{}", ["plan", "apply"][index % 2], index / 2);
        fs_err::write(context.home.path().join(name), script).unwrap();
    }
    let edits = Vec::from_iter(steps::FILES.choose_multiple(&mut random, ROUNDS));
    let (world, pristine) =
        (context.scratch.path().join("world"), context.home.path().join("world"));
    let copy = |from: &Path, to: &Path| {
        remove_tree(to);
        Outcome::of(context.command("cp", "-a").args([from, to]).current_dir("/")).passes();
    };
    copy(&world, &pristine);

    let [native, ours] = [true, false].map(|is_native| {
        copy(&pristine, &world);
        fs_err::write(context.home.path().join("seen"), "").unwrap();
        if is_native {
            context.native("app", "init").passes();
        }
        Vec::from_iter(edits.iter().enumerate().map(|(round, edited)| {
            // The user works on the checkout between runs.
            if context.path(edited).is_file() {
                context.write(edited, &format!("edited before round {round}\n"));
            }
            let line = format!("apply -auto-approve -var round={round}");
            if is_native {
                context.native("app", &format!("{line} -var script=apply")).passes();
            } else {
                context.run("//app:run", &line).passes();
            }
            describe(&context, &world)
        }))
    });
    for (round, (native, ours)) in native.iter().zip(&ours).enumerate() {
        let mut differences = String::new();
        for name in native.keys().chain(ours.keys().filter(|name| !native.contains_key(*name))) {
            let [native, ours] = [native, ours].map(|all| all.get(name).map_or("absent", |is| is));
            let same = native.lines().zip(ours.lines()).take_while(|(a, b)| a == b).count();
            let part = |text: &str| {
                Vec::from_iter(text.lines().skip(same.saturating_sub(8)).take(14)).join("\n")
            };
            if native != ours {
                differences +=
                    &format!("{name}\n-- native\n{}\n-- ours\n{}\n", part(native), part(ours));
            }
        }
        assert!(differences.is_empty(), "round {round} with the seed {}:\n{differences}", seed());
    }
    assert!(native[ROUNDS - 1]["what the scripts saw"].matches("exit 0").count() > 20);
}

fn set_up(engine: &'static str, layout: Layout) -> CliContext {
    let mut context = CliContext::new(engine);
    context.move_workspace(if layout == Layout::BelowTheTop {
        "world/ws/infra"
    } else {
        "world/ws"
    });
    let date = "2020-01-01T00:00:00Z";
    context.add_environment(
        ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name.into(), date.into())).into(),
    );
    // The user's name depends on where the repository lies.
    let (home, world) = (context.home.path(), context.scratch.path().join("world"));
    let include = format!("[includeIf \"gitdir:{}/\"]\npath = work\n", world.display());
    fs_err::write(
        home.join(".gitconfig"),
        format!("[user]\nname = test\nemail = home@example.com\n{include}"),
    )
    .unwrap();
    fs_err::write(home.join("work"), "[user]\nemail = work@example.com\n").unwrap();
    context.write(home.join(".config/git/ignore").to_str().unwrap(), "ignored\n");

    let git = |line: &str| {
        Outcome::of(&mut context.command("git", line)).passes();
    };
    match layout {
        Layout::Plain => git("init -b main"),
        Layout::BelowTheTop => {
            git("init -b main ..");
            (0..2100)
                .for_each(|number| context.write(&format!("../web/{}/{number}", number % 30), ""));
        }
        Layout::LinkedWorktree => {
            git("init -b first ../first");
            git("-C ../first commit --allow-empty -m empty");
            git("-C ../first worktree add -b main ../ws");
        }
    }
    let external = TOOLBOX.extra_provider("EXTERNAL_PROVIDER", "external").unwrap();
    context.remote.publish_provider(&external).unwrap();
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root("app", MAIN, Module::new().dep("@deps").exclude("drafts"));
    context.lock("app", [&external]);
    context.declare("//app:run", Binary::new(":module").input("script", "apply"));
    for name in steps::FILES.iter().chain(&["app/drafts/hidden.md", "../beside/src/lib.rs"]) {
        context.write(name, &format!("the text of {name}\n"));
    }
    context.write("app/README", "The scripts copy ../../beside and trim it.");
    context.write(".gitignore", ".terraform/\n*.tfstate*\n/bazel-*\n");
    context.link("linked.txt", "docs/guide.md");
    // The engine's own lock is the one that people commit.
    context.native("app", "init").passes();
    context.remove("app/.terraform");
    context.build("//app:run");
    git("add -A");
    git("commit -m first");
    git("tag v1");
    context
}

fn describe(context: &CliContext, world: &Path) -> BTreeMap<String, String> {
    let mut described = describe_tree(world);
    let is_compared_otherwise =
        |part: &str| [".git", ".terraform"].contains(&part) || part.contains(".tfstate");
    described.retain(|name, _| !name.split('/').any(is_compared_otherwise));
    for description in described.values_mut() {
        description.truncate(description.find("SystemTime").unwrap_or(description.len()));
    }
    for line in ["status --porcelain --branch", "ls-files -v --stage :/", "show-ref --head", "fsck"]
    {
        let printed = Outcome::of(&mut context.command("git", line));
        described.insert(format!("git {line}"), printed.passes().stdout.clone());
    }
    let state: Value = serde_json::from_str(&context.read("app/terraform.tfstate")).unwrap();
    let kept =
        |index: usize, name: &str| &state["resources"][index]["instances"][0]["attributes"][name];
    described
        .insert("state".into(), format!("{} {}", kept(0, "result"), kept(1, "triggers_replace")));
    let seen = fs_err::read_to_string(context.home.path().join("seen")).unwrap();
    described.insert("what the scripts saw".into(), seen);
    described
}
