//! The places where a directory of files may lie, seen from the root module.

use support::fixture::CliContext;

pub const ROOT: &str = "live/app";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Inside,
    PartlyDeclared,
    Hidden,
    GitIgnored,
    NestedRoot,
    InsideChild,
    AboveRoot,
    TopOfCheckout,
    BesideCheckout,
    LinkedDirectory,
    LinkOutOfCheckout,
    AbsoluteLink,
    LinkedFiles,
    Absent,
}

use Layout::*;

pub const LAYOUTS: &[Layout] = &[
    Inside,
    PartlyDeclared,
    Hidden,
    GitIgnored,
    NestedRoot,
    InsideChild,
    AboveRoot,
    TopOfCheckout,
    BesideCheckout,
    LinkedDirectory,
    LinkOutOfCheckout,
    AbsoluteLink,
    LinkedFiles,
    Absent,
];

impl Layout {
    /// Writes the files of the case `name`, and gives their directory's path from the root module.
    pub fn write(self, context: &CliContext, name: &str) -> String {
        let dir = match self {
            Hidden => format!(".hidden/{name}"),
            GitIgnored => format!("build/{name}"),
            InsideChild => format!("../../lib/reader/{name}"),
            AboveRoot => format!("../{name}"),
            TopOfCheckout => format!("../../files/{name}"),
            BesideCheckout => format!("../../../neighbour/{name}"),
            _ => name.to_owned(),
        };
        let here = format!("{ROOT}/{dir}");
        let link_target = match self {
            LinkedDirectory => Some(format!("../../store/{name}")),
            LinkOutOfCheckout => Some(format!("../../../elsewhere/{name}")),
            AbsoluteLink => Some(context.home.path().join(name).display().to_string()),
            _ => None,
        };
        fs_err::create_dir_all(context.path(ROOT)).unwrap();
        if let Some(target) = link_target {
            write_files(context, &context.path(ROOT).join(&target).to_string_lossy());
            context.link(&here, target);
        } else if self != Absent {
            write_files(context, &here);
        }

        match self {
            GitIgnored => context.write(&format!("{ROOT}/.gitignore"), "build/\n"),
            NestedRoot => {
                context.write(&format!("{here}/main.tf"), "terraform {\nbackend \"local\" {}\n}\n")
            }
            LinkedFiles => {
                context.write(&format!("store/{name}.txt"), "behind a link");
                context.remove(&format!("{here}/a.txt"));
                context.link(&format!("{here}/a.txt"), format!("../../../store/{name}.txt"));
                context.link(&format!("{here}/alias"), "deep/b.json");
            }
            _ => {}
        }
        dir
    }

    pub fn declared_file(self, name: &str) -> Option<String> {
        if self == PartlyDeclared { Some(format!("{name}/run.sh")) } else { None }
    }
}

fn write_files(context: &CliContext, dir: &str) {
    let state = format!(
        r#"{{"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "x", "resources": [],
            "outputs": {{"dir": {{"value": "{dir}", "type": "string"}}}}}}"#
    );
    for (name, text, mode) in [
        ("a.txt", dir, 0o644),
        (".npmrc", "dotfile", 0o644),
        ("key", "private", 0o600),
        ("run.sh", "true", 0o775),
        ("deep/b.json", "{\"deep\": true}", 0o644),
        ("node_modules/x/index.js", "x", 0o444),
        ("list.tftpl", "%{ for f in fileset(dir, \"**\") }${f} %{ endfor }", 0o644),
        ("terraform.tfstate", &state, 0o644),
    ] {
        context.write(&format!("{dir}/{name}"), text);
        context.set_mode(&format!("{dir}/{name}"), mode);
    }
}
