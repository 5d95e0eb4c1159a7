//! Which attributes of a module's blocks lead a provider to a file, and which blocks run programs.

use super::{
    Context, Finder, Owner, RUNS_PROGRAM, ReadKind,
    expression::may_read,
    paths,
    possible::{CLIMBING_GAP, GAP, Possible},
};
use crate::{
    Expr, Scope,
    syntax::{Block, Body},
};
use tf_address::path;

/// The attributes that are paths in any block, and the endings of more. An unknown value may be any file.
const PATH_NAMES: [&str; 5] =
    ["config_path", "config_paths", "filename", "source_dir", "source_path"];
const PATH_ENDINGS: [&str; 4] = ["_file", "_files", "file_path", "_filename"];

/// Those whose names do not tell, by the type of their block.
const PATH_ATTRIBUTES: [(&str, &str); 16] = [
    ("alicloud_oss_bucket_object", "source"),
    ("aws_s3_bucket_object", "source"),
    ("aws_s3_object", "source"),
    ("azurerm_storage_blob", "source"),
    ("azurerm_storage_share_file", "source"),
    ("databricks_dbfs_file", "source"),
    ("databricks_file", "source"),
    ("databricks_notebook", "source"),
    ("databricks_workspace_file", "source"),
    ("digitalocean_spaces_bucket_object", "source"),
    ("google_storage_bucket_object", "source"),
    ("local_file", "source"),
    ("local_sensitive_file", "source"),
    ("oci_objectstorage_object", "source"),
    ("scaleway_object", "file"),
    ("vsphere_virtual_machine", "ovf_deploy.local_ovf_path"),
];

/// These only describe something, or are the engine's own.
const IDLE_NAMES: [&str; 11] = [
    "count",
    "default_tags",
    "depends_on",
    "description",
    "for_each",
    "labels",
    "lifecycle",
    "provider",
    "providers",
    "tags",
    "timeouts",
];

/// What becomes of an attribute's value.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Nothing,
    /// Anything that a provider does with it.
    Unknown,
    Path(ReadKind),
    State,
    /// The path of a file that the plan makes.
    Output,
    /// A provisioner runs it. That changes no plan, but a review should show it.
    Command,
}

/// `name` has those of the blocks around it, joined by dots.
fn use_of(block: &Block, name: &str) -> Use {
    let (kind, outermost) = (block.label(), name.split('.').next().unwrap_or(""));
    if IDLE_NAMES.contains(&outermost) {
        return Use::Nothing;
    }
    match (block.kind.as_str(), kind, outermost) {
        ("resource" | "removed", _, "provisioner" | "connection") => Use::Command,
        ("resource", "terraform_data" | "null_resource", _) => Use::Command,
        ("data", "terraform_remote_state", _) => {
            let backend = block.get("backend").and_then(Expr::plain_string);
            if name == "config" && backend.is_none_or(|is| is == "local") {
                Use::State
            } else {
                Use::Nothing
            }
        }
        ("resource", "local_file" | "local_sensitive_file", "filename") => {
            Use::Path(ReadKind::Managed)
        }
        (_, "archive_file", "output_path") => Use::Output,
        // These name the files inside the archive.
        (_, "archive_file", "source" | "source_content_filename" | "excludes") => Use::Nothing,
        (_, "helm_release" | "helm_template", "chart") if block.get("repository").is_none() => {
            Use::Path(ReadKind::Tree)
        }
        ("resource" | "data" | "ephemeral" | "action" | "provider", ..) => {
            let is_path = PATH_ATTRIBUTES.contains(&(kind, name))
                || PATH_NAMES.contains(&name)
                || (name == outermost && PATH_ENDINGS.iter().any(|end| name.ends_with(end)));
            if is_path { Use::Path(ReadKind::Tree) } else { Use::Unknown }
        }
        _ => Use::Nothing,
    }
}

fn runs_program(block: &Block) -> bool {
    let has = |name: &str| {
        let is_named = |inner: &Block| inner.kind == name || inner.label() == name;
        block.get(name).is_some_and(|value| !["null", "false"].contains(&value.text()))
            || block.body.blocks.iter().any(is_named)
    };
    match (block.kind.as_str(), block.label()) {
        ("data" | "ephemeral", "external" | "local_command") => true,
        ("data" | "resource", "helm_release" | "helm_template") => {
            has("postrender") || (has("dependency_update") && !has("repository"))
        }
        _ => false,
    }
}

impl Finder<'_> {
    pub(super) fn visit_module(&mut self, owner: usize) {
        let Owner::Module(scope) = self.owners[owner].clone() else { return };
        let blocks = &scope.module().whole_body().blocks;
        let blocks =
            Vec::from_iter(blocks.iter().filter(|block| self.may_matter(block, block, "")));
        if blocks.is_empty() || !self.may_be_called(&scope) {
            return;
        }
        for block in blocks {
            self.visit_block(block, &Context::new(owner));
            // Without the module, we can only go by what it is given.
            if block.kind == "module"
                && self.search.with_mentions
                && self.called_by(&scope, block.label()).is_empty()
            {
                self.visit_arguments(block, &Context::new(owner));
            }
        }
    }

    /// A quick look, which spares most blocks when mentions are not wanted.
    fn may_matter(&self, block: &Block, inner: &Block, prefix: &str) -> bool {
        let matters = |(name, expr): (&String, &Expr)| {
            may_read(expr.text())
                || matches!(
                    use_of(block, &format!("{prefix}{name}")),
                    Use::Path(_) | Use::State | Use::Output
                )
        };
        self.search.with_mentions
            || block.kind == "check"
            || runs_program(block)
            || inner.body.attributes.iter().any(matters)
            || (inner.body.blocks.iter())
                .any(|nested| self.may_matter(block, nested, &format!("{prefix}{}.", nested.kind)))
    }

    fn may_be_called(&mut self, scope: &Scope) -> bool {
        let Some((caller, call)) = self.call_of(scope) else { return true };
        let Owner::Module(above) = self.owners[caller].clone() else { return true };
        !self.instances(&call, &Context::new(caller)).is_empty() && self.may_be_called(&above)
    }

    fn visit_arguments(&mut self, call: &Block, context: &Context) {
        for instance in self.instances(call, context) {
            for (name, expr) in &call.body.attributes {
                if name != "source" && !IDLE_NAMES.contains(&name.as_str()) {
                    let value = self.attribute(expr, &instance);
                    self.note_mentions(&value, &instance.at(expr));
                }
            }
        }
    }

    pub(super) fn visit_block(&mut self, block: &Block, context: &Context) {
        // In these, `count` and `for_each` are names like any other.
        let instances = match block.kind.as_str() {
            "locals" | "variable" | "output" => vec![context.clone()],
            _ => self.instances(block, context),
        };
        if !instances.is_empty() && runs_program(block) {
            self.note_unbounded(&block.place(), RUNS_PROGRAM);
        }
        for instance in instances {
            self.visit_body(block, &block.body, "", &instance);
        }
    }

    fn visit_body(&mut self, block: &Block, body: &Body, prefix: &str, context: &Context) {
        for (name, expr) in &body.attributes {
            let usage = match use_of(block, &format!("{prefix}{name}")) {
                Use::Unknown | Use::Command if !self.search.with_mentions => Use::Nothing,
                usage => usage,
            };
            if usage == Use::Nothing {
                self.note_calls_in(expr, context);
            } else {
                let value = self.attribute(expr, context);
                self.note_use(usage, &value, &context.at(expr));
            }
        }
        for inner in &body.blocks {
            if block.kind == "check" && inner.kind == "data" {
                self.visit_block(inner, context);
            } else if inner.kind == "dynamic" {
                self.visit_dynamic(block, inner, prefix, context);
            } else {
                self.visit_body(block, &inner.body, &format!("{prefix}{}.", inner.kind), context);
            }
        }
    }

    fn visit_dynamic(&mut self, block: &Block, dynamic: &Block, prefix: &str, context: &Context) {
        let Some(collection) = dynamic.get("for_each") else { return };
        let iterator = dynamic.get("iterator").map_or(dynamic.label(), Expr::text);
        let prefix = format!("{prefix}{}.", dynamic.label());
        for (key, value) in self.attribute(collection, context).entries() {
            let each = Possible::map([("key".to_owned(), key), ("value".to_owned(), value)]);
            for content in dynamic.body.blocks_of("content") {
                self.visit_body(
                    block,
                    &content.body,
                    &prefix,
                    &context.with(iterator, each.clone()),
                );
            }
        }
    }

    fn note_use(&mut self, usage: Use, value: &Possible, context: &Context) {
        match usage {
            Use::Nothing => {}
            Use::Unknown => self.note_mentions(value, context),
            Use::Command => self.note_words(value, context),
            Use::Path(kind) => self.note_paths(kind, value, context),
            Use::State => {
                for name in ["path", "workspace_dir"] {
                    self.note_paths(ReadKind::State, &value.get(&Possible::text(name)), context);
                }
            }
            Use::Output => {
                for path in self.absolute(value, context) {
                    let path = self.in_repository(&paths::clean(&path)).map(str::to_owned);
                    self.reads.outputs.extend(path);
                }
            }
        }
    }

    /// `value` is a path, or a list of them.
    pub(super) fn note_paths(&mut self, kind: ReadKind, value: &Possible, context: &Context) {
        let mut texts = value.texts();
        texts.extend(value.elements().iter().flat_map(Possible::texts));
        for text in texts.iter().filter(|text| !text.is_empty()) {
            for path in self.absolute(&Possible::Text(text.clone()), context) {
                self.note(kind, &path, None, &context.place);
            }
        }
    }

    /// Each string in `value` that is written like a path.
    pub(super) fn note_mentions(&mut self, value: &Possible, context: &Context) {
        for text in value.texts_inside() {
            let text = text.strip_prefix("file://").unwrap_or(&text).trim();
            let is_like_path = (text.contains('/') || text == "..") && !text.contains('\n');
            if is_like_path && !text.contains("://") {
                let path = paths::join(&self.work_dir, &paths::pattern_with_gaps(text));
                // `${bucket}/*` and its like say nothing of where they lead.
                if !(path.starts_with([GAP, CLIMBING_GAP])
                    && path.ends_with([GAP, CLIMBING_GAP, '/']))
                {
                    self.note_mention(&path, context);
                }
            }
        }
    }

    fn note_mention(&mut self, path: &str, context: &Context) {
        // What a unit hands on as the top of the repository is only the start of a path.
        let is_of_unit = matches!(self.owners[context.owner], Owner::Unit(_));
        if !(is_of_unit && path::contains(&paths::clean(path), &self.work_dir)) {
            self.note(ReadKind::Mention, path, None, &context.place);
        }
    }

    /// The known paths among the words of a command.
    pub(super) fn note_words(&mut self, value: &Possible, context: &Context) {
        for text in value.texts_inside() {
            let words = text.split(|c: char| c.is_whitespace() || "\"';&|<>()=".contains(c));
            for word in
                words.filter(|word| word.contains('/') && !word.starts_with([GAP, CLIMBING_GAP]))
            {
                for path in self.absolute(&Possible::text(&paths::pattern_with_gaps(word)), context)
                {
                    // `cd ..` is a way to reach the rest of the checkout, and names no part of it.
                    let clean = paths::clean(&path);
                    if !path::contains(clean.trim_end_matches([GAP, '/']), &self.work_dir) {
                        self.note(ReadKind::Mention, &path, None, &context.place);
                    }
                }
            }
        }
    }
}
