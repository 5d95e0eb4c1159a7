//! The ways in which a configuration spells a directory's path, and reads what is in it.

use super::layouts::{Layout, ROOT};
use support::fixture::CliContext;

/// In both texts, `DIR` stands for the directory's path from the root module, and `NAME` for the
/// name of the case.
pub struct Spelling {
    blocks: &'static str,
    expression: &'static str,
}

pub const SPELLINGS: &[Spelling] = &[
    Spelling { blocks: "", expression: r#""DIR""# },
    Spelling { blocks: "", expression: r#""${path.module}/DIR""# },
    Spelling { blocks: "", expression: r#""${path.cwd}/DIR""# },
    Spelling { blocks: "", expression: r#"abspath("${path.root}/DIR")"# },
    Spelling { blocks: "", expression: r#"format("%s/%s", path.module, "DIR")"# },
    Spelling { blocks: "", expression: r#"one([for dir in ["DIR"] : "./${dir}"])"# },
    Spelling { blocks: "", expression: r#"trimsuffix("DIR${1 / 3}", "${1 / 3}")"# },
    Spelling { blocks: "", expression: r#"file("pointers/NAME")"# },
    Spelling { blocks: "locals { NAME = \"DIR\" }\n", expression: "local.NAME" },
    Spelling { blocks: "variable \"NAME\" { default = \"DIR\" }\n", expression: "var.NAME" },
    Spelling {
        blocks: "data \"local_file\" \"NAME_pointer\" { filename = \"pointers/NAME\" }\n",
        expression: "data.local_file.NAME_pointer.content",
    },
];

impl Spelling {
    /// Gives the blocks that the root module needs, and the expression for the path.
    pub fn write(&self, context: &CliContext, name: &str, dir: &str) -> (String, String) {
        context.write(&format!("{ROOT}/pointers/{name}"), dir);
        let fill_in = |text: &str| text.replace("NAME", name).replace("DIR", dir);
        (fill_in(self.blocks), fill_in(self.expression))
    }
}

/// `PATH` stands for an expression that gives the directory, and `NAME` for the name of the case.
pub struct Read {
    pub name: &'static str,
    /// The type and the arguments of a data source, which the value calls `DATA`.
    data: Option<(&'static str, &'static str)>,
    value: &'static str,
    needs_files: bool,
}

const fn function(name: &'static str, value: &'static str) -> Read {
    Read { name, data: None, value, needs_files: true }
}

const fn data_source(
    name: &'static str,
    data: (&'static str, &'static str),
    value: &'static str,
) -> Read {
    Read { name, data: Some(data), value, needs_files: true }
}

pub const READS: &[Read] = &[
    function("file", r#"file("${PATH}/a.txt")"#),
    function("digests", r#"[filesha256("${PATH}/.npmrc"), filebase64("${PATH}/key")]"#),
    function("a template", r#"templatefile("${PATH}/list.tftpl", { dir = PATH })"#),
    function("fileexists", r#"fileexists("${PATH}/deep/b.json")"#).or_nothing(),
    function("fileset", r#"fileset(PATH, "**")"#).or_nothing(),
    function("a loop", r#"[for f in ["a.txt", "none"] : try(file("${PATH}/${f}"), "")]"#)
        .or_nothing(),
    function("a search", r#"{ for f in fileset(PATH, "*/*.json") : f => file("${PATH}/${f}") }"#)
        .or_nothing(),
    data_source("local_file", ("local_file", r#"filename = "${PATH}/a.txt""#), "DATA.content"),
    data_source(
        "remote state",
        (
            "terraform_remote_state",
            "backend = \"local\"\nconfig = { path = \"${PATH}/terraform.tfstate\" }",
        ),
        "DATA.outputs",
    ),
    data_source(
        "an archive of the directory",
        ("archive_file", "type = \"zip\"\nsource_dir = PATH\noutput_path = \"NAME.zip\""),
        "DATA.output_sha",
    ),
    data_source(
        "an archive of one file",
        (
            "archive_file",
            "type = \"zip\"\nsource_file = \"${PATH}/run.sh\"\noutput_path = \"out/NAME.zip\"",
        ),
        "DATA.output_sha",
    ),
];

impl Read {
    const fn or_nothing(self) -> Self {
        Self { needs_files: false, ..self }
    }

    pub fn can_read(&self, layout: Layout) -> bool {
        layout != Layout::Absent || !self.needs_files
    }

    /// The output `name`, and what it needs.
    pub fn blocks(&self, name: &str, path: &str) -> String {
        let mut text = format!("output \"NAME\" {{\nvalue = {}\n}}\n", self.value);
        if let Some((kind, arguments)) = self.data {
            text = text.replace("DATA", &format!("data.{kind}.NAME"));
            text += &format!("data \"{kind}\" \"NAME\" {{\n{arguments}\n}}\n");
        }
        text.replace("NAME", name).replace("PATH", path)
    }
}
