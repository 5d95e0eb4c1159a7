//! The lines that generated scripts are made of. Each runs in the root's directory.
//!
//! `$TOP` is the top of the repository as git gives it, and `$OUT` an empty directory outside. `@FILE`,
//! `@DIR` and `@NEW` become paths that the seed picks. A line may fail, as long as it does natively too.

use rand::{Rng, rngs::StdRng, seq::SliceRandom};

/// The committed files, from the top of the workspace.
pub const FILES: [&str; 10] = [
    "app/notes.txt",
    "app/site/index.html",
    "service/main.py",
    "service/.env",
    "service/tests/a.py",
    "service/tests/deep/b c.py",
    "docs/guide.md",
    "other/main.tf",
    "other/values.yaml",
    "VERSION",
];

const DIRS: [&str; 6] = ["app/site", "service", "service/tests", "docs", "other", "app/built"];

const NEW: [&str; 7] = [
    "app/deploy_key",
    "app/built",
    "service/generated.py",
    "docs/é*.md",
    "other/new.txt",
    "dist",
    "ignored/cache",
];

const STEPS: [&str; 38] = [
    // Copying, trimming and packing.
    r#"cp -r @DIR "$OUT/copy" && rm -rf "$OUT/copy/tests"/* && for f in "$OUT/copy"/*; do [ -d "$f" ] || echo trimmed > "$f"; done"#,
    r#"cp -r "$TOP" "$OUT/all" && find "$OUT/all" -name '*.py' -delete && rm -rf "$OUT/all/.git/" "$OUT/all"/*/service/* "$OUT/all"/service/*"#,
    r#"cp -a @DIR ../dist && rm -rf ../dist/tests"#,
    r#"tar -cf - -C @DIR --sort=name --mtime=@0 --owner=0 --group=0 . | sha256sum"#,
    "ls -A | grep -v -e tfstate -e drafts",
    r#"find @DIR -printf '%y %m %P\n' | sort"#,
    r#"cp -r ../../beside "$OUT/beside" && rm -r "$OUT/beside/src"/* && ls ../../beside/src"#,
    // Writing, moving and deleting.
    "echo written > @NEW",
    "echo more >> @FILE",
    "sed -i s/e/E/ @FILE",
    "sleep 1; cp -p @FILE \"$OUT/time\" && tr a-z A-Z < \"$OUT/time\" > @FILE && touch -r \"$OUT/time\" @FILE",
    "mv @FILE @NEW",
    "mv @DIR @NEW",
    "rm @FILE",
    "rm -r @DIR",
    "mkdir -p -m 700 @NEW && mkdir @NEW/empty && (umask 077; echo secret > @NEW/key)",
    "chmod 755 @FILE",
    "ln -s ../VERSION @NEW",
    "rm -r @DIR && echo file > @DIR",
    "rm @FILE && mkdir @FILE && echo inside > @FILE/file",
    "echo through >> ../linked.txt",
    "echo outside >> ../../outside.txt",
    "cat @FILE",
    // Git.
    "git status --porcelain",
    "git describe --tags --dirty",
    "git log --format='%H %s' -- .",
    "git log --format=%s -- @DIR",
    "git update-index -q --refresh; git diff-index --quiet HEAD",
    r#"basename "$TOP"; git rev-parse --show-prefix; echo "${PWD#"$TOP"/}""#,
    "git ls-files --others --exclude-standard ..",
    "git diff --stat",
    "echo committed >> @FILE && git commit -qam 'all' && git show --stat --format='%H %ae'",
    "git add -A && git commit -qm 'everything' && git show --stat --format=%H",
    "git add @FILE @DIR",
    "git tag -f deployed",
    "git checkout -q -B release",
    "git checkout -q -- @FILE",
    r#"git clone -q "$TOP" "$OUT/clone" && git -C "$OUT/clone" log -1 --format=%H"#,
];

/// All steps in a seeded order, shared out among `count` scripts.
pub fn scripts(random: &mut StdRng, count: usize) -> Vec<String> {
    let mut steps = [STEPS, STEPS].concat();
    steps.shuffle(random);
    let lines = Vec::from_iter(steps.into_iter().map(|step| {
        let mut line = step.to_owned();
        for (mark, paths) in [("@FILE", &FILES[..]), ("@DIR", &DIRS), ("@NEW", &NEW)] {
            line = line.replace(mark, &format!("'../{}'", paths[random.gen_range(0..paths.len())]));
        }
        let said = shlex::try_quote(&line).unwrap();
        format!(
            "echo {said}; rm -rf \"$OUT\"; mkdir \"$OUT\"; ({line}) 2>/dev/null; echo \"exit $?\"\n"
        )
    }));
    let start = "TOP=$(git rev-parse --show-toplevel); OUT=$HOME/out\n";
    lines
        .chunks(lines.len().div_ceil(count))
        .map(|part| start.to_owned() + &part.concat())
        .collect()
}
