//! Git sources, through the host's git and through GitHub's archives.

use super::{assert_same_as_native, pins, repository::Repository, saying, scanned, shown};
use crate::context::BazelContext;
use testkit::Response;

with_both_engines!(
    every_transport_and_kind_of_ref_gives_what_init_would,
    github_needs_no_git_unless_the_repository_is_private
);

/// Makes a history, and gives pairs of a ref and the text that the module has there.
fn history(repository: &Repository) -> Vec<(String, &'static str)> {
    let commit = |text| {
        repository.commit(&[
            ("sub/main.tf", &saying(text)),
            ("run.sh", ""),
            ("BUILD", ""),
            (".hidden", ""),
            ("common.tf", ""),
        ])
    };
    let first = commit("first");
    std::os::unix::fs::symlink("../common.tf", repository.dir.join("sub/linked.tf")).unwrap();
    commit("tagged");
    repository.git("tag --annotate --message release v1.0");
    repository.git("checkout -b feature/x");
    commit("feature");
    repository.git("checkout main");
    commit("head");
    let refs = [
        (&first[..], "first"),
        (&first[..8], "first"),
        ("v1.0", "tagged"),
        ("tags/v1.0", "tagged"),
        ("feature/x", "feature"),
        ("", "head"),
    ];
    refs.map(|(reference, text)| (reference.to_owned(), text)).into()
}

fn at(address: &str, reference: &str) -> String {
    if reference.is_empty() {
        format!("{address}//sub")
    } else {
        format!("{address}//sub?ref={reference}")
    }
}

fn assert_plan_shows(context: &BazelContext, environment: &str, sources: &[(String, &str)]) {
    scanned(
        context,
        &sources
            .iter()
            .zip(0..)
            .map(|((source, _), n)| shown(&format!("m{n}"), source, ""))
            .collect::<String>(),
    );
    let outcome = context.bazel(&format!("{environment} run //app:run -- plan"));
    for ((_, text), n) in sources.iter().zip(0..) {
        outcome.passes().says(&format!("m{n} = \"{text}\""));
    }
}

fn every_transport_and_kind_of_ref_gives_what_init_would(context: &BazelContext) {
    let repository = Repository::new(context, "acme/any");
    let dir = repository.dir.display();
    let mut sources: Vec<_> = history(&repository)
        .into_iter()
        .map(|(reference, text)| (at(&format!("git::file://{dir}"), &reference), text))
        .collect();

    // The remote side of SSH is the command that git asks for, run here.
    context.write_script("ssh", "for last; do :; done\ncd /\nexec sh -c \"$last\"");
    sources.push((at(&format!("git::ssh://git@git.test{dir}"), "v1.0&depth=1"), "tagged"));
    sources.push((at(&format!("git@git.test:{}", &dir.to_string()[1..]), "feature/x"), "feature"));
    // Git's plain-file protocol, which also cannot hand out a single commit.
    repository.git("update-server-info");
    let git_dir = repository.dir.join(".git");
    context.remote.intercept(move |request| {
        Some(Response::file(
            Some(git_dir.join(request.path.strip_prefix("/any.git/")?))
                .filter(|file| file.is_file())?,
        ))
    });
    sources.push((
        at(&format!("git::https://{}/any.git", context.remote.secure_host()), "main"),
        "head",
    ));

    let environment =
        format!("GIT_SSH_COMMAND={} GIT_SSH_VARIANT=ssh", context.path("ssh").display());
    assert_plan_shows(context, &environment, &sources);
    assert_same_as_native(context, &environment);
}

fn github_needs_no_git_unless_the_repository_is_private(context: &BazelContext) {
    let public = Repository::new(context, "acme/public");
    let history = history(&public);
    public.serve_archives(&[&history[1].0, "v1.0", "refs/tags/v1.0", "feature/x", "HEAD", "main"]);
    let mut sources: Vec<_> = history
        .iter()
        .map(|(reference, text)| (at("github.com/acme/public", reference), *text))
        .collect();
    // A ref of its own, because natively a second call of one package loses its dotfiles.
    sources.push((at("git::https://github.com/acme/public.git", "main"), "head"));

    context.write_script("no-git/git", "echo git was called >&2; exit 1");
    let without_git =
        format!("PATH={}:{}", context.path("no-git").display(), std::env::var("PATH").unwrap());
    assert_plan_shows(context, &without_git, &sources);
    assert_eq!(
        pins(context)["packages"]["git::https://github.com/acme/public.git?ref=v1.0"]["commit"],
        public.git("rev-parse v1.0^{commit}")
    );
    assert_same_as_native(context, "");

    let private = Repository::new(context, "acme/private");
    private.commit(&[("main.tf", &saying("private"))]);
    context.write("app/main.tf", &shown("m", "github.com/acme/private", ""));
    context.bazel(&format!("{without_git} build //app:run")).fails().says("git was called");
    context.bazel("run //app:run -- plan").passes().says("m = \"private\"");
}

#[test]
fn submodules_come_along() {
    let context = BazelContext::new("terraform");
    Repository::new(&context, "acme/inner").commit(&[("main.tf", &saying("submodule"))]);
    let outer = Repository::new(&context, "acme/outer");
    outer.git("submodule add https://github.com/acme/inner.git sub");
    outer.commit(&[]);
    outer.serve_archives(&["HEAD"]);
    assert_plan_shows(&context, "", &[(at("github.com/acme/outer", ""), "submodule")]);
}

#[test]
fn a_bad_ref_is_an_error_and_never_an_option() {
    let context = BazelContext::new("terraform");
    let repository = Repository::new(&context, "acme/strict");
    repository.commit(&[("main.tf", "")]);
    let (remote, marker) =
        (format!("git::file://{}", repository.dir.display()), context.path("marker"));
    scanned(
        &context,
        &(shown("a", &format!("{remote}?ref=--upload-pack=touch%20{}", marker.display()), "")
            + &shown("b", &format!("{remote}?ref=v9"), "")),
    );
    context
        .bazel("build //app:run")
        .fails()
        .says("app/main.tf:2: \"--upload-pack=touch")
        .says("is not the name of a tag, branch or commit")
        .says("has no tag, branch or commit \"v9\"");
    assert!(!marker.exists());
}

#[test]
fn a_broken_link_or_a_vanished_commit_fails_only_the_roots_that_use_it() {
    let context = BazelContext::new("terraform");
    let [linked, rewritten] =
        ["acme/linked", "acme/rewritten"].map(|name| Repository::new(&context, name));
    linked.commit(&[("main.tf", &saying("fine")), ("example/main.tf", "")]);
    std::os::unix::fs::symlink("../../outside.tf", linked.dir.join("example/provider.tf")).unwrap();
    linked.commit(&[]);
    rewritten.commit(&[("main.tf", &saying("gone"))]);
    for (dir, source) in [("fine", "linked"), ("example", "linked//example"), ("gone", "rewritten")]
    {
        context.root(
            dir,
            &shown("m", &format!("github.com/acme/{source}"), ""),
            "deps = ['@deps']",
        );
    }
    context.hub("deps", "roots = ['//fine:main.tf', '//example:main.tf', '//gone:main.tf']");
    context.bazel("query @deps//:all").passes();
    for line in
        ["commit --amend --message other", "reflog expire --expire=now --all", "gc --prune=now"]
    {
        rewritten.git(line);
    }
    context.test("--keep_going //fine:validate //example:validate //gone:validate")
        .says("//fine:validate PASSED")
        .says("example/provider.tf: it is a link to something that the package does not hold")
        .says("error: gone/main.tf:2: cannot fetch the module git::https://github.com/acme/rewritten.git");
}
