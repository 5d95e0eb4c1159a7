//! What Terragrunt reads for a unit: its own file, those that it includes or reads, and all that they name.

use super::{
    Context, Finder, Owner, RUNS_PROGRAM, ReadKind, UNKNOWN_PATH,
    expression::may_read,
    outline, paths,
    possible::{Possible, has_gap},
};
use crate::{
    Scope, file_names,
    syntax::{self, Block, Body, Source},
};
use std::{path::Path, rc::Rc};
use tf_address::path;
use tf_base::Place;
use tf_protocol::names::{FILTER_FILES, STACK_FILE, UNIT_FILE};

/// The commands whose hooks cannot change a plan.
const LATER_COMMANDS: [&str; 6] = ["apply", "destroy", "import", "state", "taint", "untaint"];

/// One file of Terragrunt's language, as it is evaluated for one unit.
pub(super) struct UnitFile {
    body: Body,
    dir: String,
    /// What `get_terragrunt_dir()` gives.
    unit_dir: String,
    /// What `get_original_terragrunt_dir()` gives.
    original_dir: String,
    is_included: bool,
}

impl UnitFile {
    /// A relative path counts from one of these, depending on the function and on Terragrunt's release.
    pub fn base_dirs(&self) -> Vec<&str> {
        if self.dir == self.unit_dir { vec![&self.dir] } else { vec![&self.dir, &self.unit_dir] }
    }
}

impl Finder<'_> {
    pub(super) fn visit_unit(&mut self, dir: &str) {
        let file = format!("{dir}/{UNIT_FILE}");
        let place = Place { file: self.shown(&file), line: 1 };
        // These decide whether a stack runs it at all.
        for above in path::ancestors(dir)
            .filter(|above| path::contains(&self.workspace, above))
            .collect::<Vec<_>>()
        {
            for name in FILTER_FILES {
                self.note(ReadKind::File, &path::child(above, name), None, &place);
            }
        }
        let file = if self.exists(&file) { file } else { file + ".json" };
        self.visit_unit_file(&file, [dir, dir], false, &place);
    }

    pub(super) fn visit_stack(&mut self, dir: &str) {
        let file = paths::clean(&format!("{dir}/{STACK_FILE}"));
        let (dir, place) = (path::split(&file).0, Place { file: self.shown(&file), line: 1 });
        self.note(ReadKind::File, &file, None, &place);
        self.visit_unit_file(&file, [dir, dir], false, &place);
    }

    pub(super) fn shown(&self, file: &str) -> String {
        path::relative(&self.workspace, file)
    }

    /// Gives what `read_terragrunt_config` would. `named_at` is where the file is named.
    fn visit_unit_file(
        &mut self,
        file: &str,
        [unit_dir, original_dir]: [&str; 2],
        is_included: bool,
        named_at: &Place,
    ) -> Possible {
        self.outline_file(file);
        let key = (usize::MAX, format!("{file}\n{unit_dir}"));
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        self.known.insert(key.clone(), Possible::unknown());
        // If it is missing, either Terragrunt fails or a default takes its place.
        if !self.exists(file) {
            return Possible::unknown();
        }
        let text = self.content(file);
        let source = text.clone().map(|text| Source::decode(&self.shown(file), text.into_bytes()));
        let source = source.and_then(Result::ok).filter(|source| !source.is_json);
        let Some(Ok(body)) = source.map(|source| syntax::whole_body(&source, |_, _| None)) else {
            self.outline(|outline| outline.may_lack_files = true);
            if unit_dir == original_dir || text.is_none_or(|text| may_read(&text)) {
                self.note_unbounded(named_at, "has configuration that we cannot follow");
            }
            return Possible::unknown();
        };
        let (dir, [unit_dir, original_dir]) =
            (path::split(file).0.to_owned(), [unit_dir, original_dir].map(str::to_owned));
        let file = Rc::new(UnitFile { body, dir, unit_dir, original_dir, is_included });
        let context = Context::new(self.add_owner(Owner::Unit(file.clone())));

        let mut members = Vec::new();
        for (name, expr) in &file.body.attributes {
            let value = self.attribute(expr, &context);
            if name == "inputs" && self.search.with_mentions {
                self.note_mentions(&value, &context.at(expr));
            }
            members.push((name.clone(), value));
        }
        let mut locals = Vec::new();
        for block in &file.body.blocks {
            if block.kind == "locals" {
                for name in block.body.attributes.keys() {
                    locals.push((name.clone(), self.unit_local(&file, context.owner, name)));
                }
            } else {
                self.visit_unit_block(&file, block, &context);
                members.push((block.kind.clone(), Possible::unknown()));
            }
        }
        members.push(("locals".to_owned(), Possible::map(locals)));
        let mut value = Possible::map(members);
        // What it includes is merged into it.
        if file.body.blocks_of("include").next().is_some() {
            value = Possible::one_of([value, Possible::unknown()]);
        }
        self.known.insert(key, value.clone());
        value
    }

    fn visit_unit_block(&mut self, file: &UnitFile, block: &Block, context: &Context) {
        match block.kind.as_str() {
            "include" => drop(self.include(file, block, context)),
            "dependency" | "dependencies" => self.outline_block(block, &file.unit_dir, context),
            "generate" => self.visit_generated(block, context),
            "before_hook" | "after_hook" => self.visit_hook(block, context),
            "extra_arguments" => self.visit_extra_arguments(block, context),
            _ => {}
        }
        block.body.attributes.values().for_each(|expr| self.note_calls_in(expr, context));
        block.body.blocks.iter().for_each(|inner| self.visit_unit_block(file, inner, context));
    }

    fn included_paths(&mut self, block: &Block, context: &Context) -> Vec<String> {
        let Some(expr) = block.get("path") else { return Vec::new() };
        let path = self.attribute(expr, context);
        self.note_files(&path, &context.at(expr))
    }

    fn include(&mut self, file: &UnitFile, block: &Block, context: &Context) -> Possible {
        let mut values = Vec::new();
        for path in self.included_paths(block, context) {
            for path in self.unit_files_like(&path, &block.place()) {
                let dirs = [file.unit_dir.as_str(), &file.original_dir];
                values.push(self.visit_unit_file(&path, dirs, true, &block.place()));
            }
        }
        Possible::one_of(values)
    }

    fn unit_files_like(&mut self, path: &str, place: &Place) -> Vec<String> {
        if !has_gap(path) {
            return vec![path.to_owned()];
        }
        self.outline(|outline| outline.may_lack_files = true);
        self.files_like(&outline::without_marks(path)).unwrap_or_else(|| {
            self.note_unbounded(place, UNKNOWN_PATH);
            Vec::new()
        })
    }

    fn visit_hook(&mut self, hook: &Block, context: &Context) {
        let commands = hook.get("commands").map(|expr| self.attribute(expr, context));
        let is_too_late = |command: &Rc<str>| {
            LATER_COMMANDS.contains(&&**command)
                || (hook.kind == "after_hook" && &**command == "plan")
        };
        let commands = commands.iter().flat_map(Possible::elements);
        if !commands.flat_map(|command| command.texts()).all(|command| is_too_late(&command)) {
            self.note_unbounded(&hook.place(), RUNS_PROGRAM);
        }
        if let Some(expr) = hook.get("execute").filter(|_| self.search.with_mentions) {
            let words = self.attribute(expr, context);
            self.note_words(&words, &context.at(expr));
        }
    }

    fn visit_extra_arguments(&mut self, block: &Block, context: &Context) {
        for (name, expr) in &block.body.attributes {
            let (value, context) = (self.attribute(expr, context), context.at(expr));
            let mut files = Vec::new();
            match name.as_str() {
                "required_var_files" | "optional_var_files" => {
                    files.extend(value.elements().iter().flat_map(Possible::texts));
                }
                "arguments" => {
                    let mut follows_flag = false;
                    for word in value.elements().iter().flat_map(Possible::texts) {
                        let flag = word.trim_start_matches('-');
                        let file = ["var-file=", "backend-config="]
                            .iter()
                            .find_map(|is| flag.strip_prefix(is));
                        // A backend's setting is no file, and an unknown word may be any flag.
                        let file =
                            file.filter(|file| flag.starts_with("var") || !file.contains('='));
                        let is_unknown = word.chars().count() == 1 && has_gap(&word);
                        files.extend(file.map(Rc::from));
                        files.extend(Some(word.clone()).filter(|_| follows_flag || is_unknown));
                        follows_flag = flag == "var-file";
                    }
                    self.note_words(&value, &context);
                }
                _ => self.note_words(&value, &context),
            }
            for file in files {
                // The engine gets the path, and works elsewhere.
                self.note(
                    ReadKind::File,
                    &paths::join(&self.work_dir, &file),
                    None,
                    &context.place,
                );
                self.note_files(&Possible::Text(file), &context);
            }
        }
    }

    /// A generated file of configuration reads as any other does.
    fn visit_generated(&mut self, block: &Block, context: &Context) {
        let (Some(name), Some(contents)) = (block.get("path"), block.get("contents")) else {
            return;
        };
        let names = self.attribute(name, context).texts();
        if !names.iter().any(|name| has_gap(name) || file_names::is_configuration(name)) {
            return;
        }
        let value = self.attribute(contents, context);
        let is_json = names.iter().any(|name| name.ends_with(".json"));
        for text in value.texts() {
            let source = Source::new(contents.place(), text.to_string(), is_json);
            match syntax::whole_body(&source, crate::module::schema) {
                Ok(body) => {
                    let inner = Context::new(self.add_owner(Owner::Generated));
                    body.blocks.iter().for_each(|block| self.visit_block(block, &inner));
                }
                // It has a gap where a block or an attribute would be. Such a gap is mostly a directive.
                Err(_)
                    if text.chars().count() > 1
                        && !may_read(contents.text())
                        && !may_read(&text) => {}
                Err(_) => self
                    .note_unbounded(&contents.place(), "generates configuration that is not known"),
            }
        }
    }

    fn unit_local(&mut self, file: &UnitFile, owner: usize, name: &str) -> Possible {
        let Some(expr) = file.body.blocks_of("locals").find_map(|block| block.get(name)) else {
            return Possible::unknown();
        };
        self.once(owner, &format!("locals.{name}"), |finder| {
            finder.attribute(expr, &Context::new(owner))
        })
    }

    pub(super) fn unit_reference(
        &mut self,
        file: &UnitFile,
        owner: usize,
        object: &str,
        name: &str,
    ) -> Possible {
        let include = file.body.blocks_of("include").find(|block| block.label() == name);
        match (object, include) {
            ("local", _) => self.unit_local(file, owner, name),
            ("feature", _) if self.outline.is_some() => {
                Possible::map([("value".to_owned(), outline::variable(None))])
            }
            ("include", Some(block)) => self.include(file, block, &Context::new(owner)),
            _ => Possible::unknown(),
        }
    }

    /// `None` for a function that the engines have too.
    pub(super) fn unit_function(
        &mut self,
        file: &UnitFile,
        name: &str,
        arguments: &[Possible],
        context: &Context,
    ) -> Option<Possible> {
        let (text, unknown) = (Possible::text, Possible::unknown);
        Some(match (name, arguments) {
            ("get_terragrunt_dir", _) => text(&file.unit_dir),
            ("get_original_terragrunt_dir", _) => text(&file.original_dir),
            ("get_repo_root", _) => text(&self.repository),
            ("get_path_from_repo_root", _) => {
                text(&path::relative(&self.repository, &file.unit_dir))
            }
            ("get_path_to_repo_root", _) => text(&path::relative(&file.unit_dir, &self.repository)),
            (
                "get_parent_terragrunt_dir"
                | "path_relative_to_include"
                | "path_relative_from_include",
                _,
            ) => {
                let dirs = self.included_dirs(file, arguments.first(), context);
                Possible::one_of(dirs.iter().map(|dir| match name {
                    _ if has_gap(dir) => unknown(),
                    "path_relative_to_include" => text(&path::relative(dir, &file.unit_dir)),
                    "path_relative_from_include" => text(&path::relative(&file.unit_dir, dir)),
                    _ => text(dir),
                }))
            }
            (
                "get_terraform_commands_that_need_vars"
                | "get_terraform_commands_that_need_locking",
                _,
            ) => Possible::list_of(vec![text("plan"), text("apply")]),
            ("find_in_parent_folders", _) => self.find_in_parents(file, arguments, context),
            ("read_terragrunt_config", [path, default @ ..]) => {
                self.read_configuration(file, path, default.first(), context)
            }
            ("read_tfvars_file", [path]) => {
                let paths = self.note_files(path, context);
                Possible::one_of(
                    paths.iter().map(|path| self.variables_in(path).unwrap_or_else(unknown)),
                )
            }
            ("sops_decrypt_file", [path]) => {
                self.note_files(path, context);
                unknown()
            }
            ("mark_as_read", [path]) => {
                self.note_files(path, context);
                path.clone()
            }
            ("mark_glob_as_read", [.., pattern]) => {
                let paths =
                    pattern.texts().into_iter().map(|is| text(&paths::pattern_with_gaps(&is)));
                let paths = self.note_files(&Possible::one_of(paths), context);
                Possible::list_of(paths.iter().map(|path| text(path)).collect())
            }
            ("get_env", _) if self.outline.is_some() => outline::variable(arguments.get(1)),
            ("run_cmd", _) => {
                self.note_unbounded(&context.place, RUNS_PROGRAM);
                unknown()
            }
            _ => return None,
        })
    }

    fn included_dirs(
        &mut self,
        file: &UnitFile,
        name: Option<&Possible>,
        context: &Context,
    ) -> Vec<String> {
        let name = name.and_then(Possible::exact_text);
        let mut dirs = Vec::new();
        for block in file.body.blocks_of("include") {
            if name.as_deref().is_none_or(|name| name == block.label()) {
                let paths = self.included_paths(block, context);
                dirs.extend(paths.iter().map(|path| path::split(path).0.to_owned()));
            }
        }
        if file.is_included || dirs.is_empty() { vec![file.dir.clone()] } else { dirs }
    }

    /// Each place that it looks at counts, since a file that appears there changes the answer.
    fn find_in_parents(
        &mut self,
        file: &UnitFile,
        arguments: &[Possible],
        context: &Context,
    ) -> Possible {
        let mut found = Vec::new();
        for name in arguments.first().map_or(vec![UNIT_FILE.into()], Possible::texts) {
            let mut is_found = false;
            let mut dir = path::split(&file.unit_dir).0;
            while !is_found && self.in_repository(dir).is_some() {
                let path = format!("{dir}/{name}");
                self.note(ReadKind::File, &path, None, &context.place);
                is_found = self.exists(&path);
                if is_found || has_gap(&path) {
                    found.push(Possible::text(&paths::clean(&path)));
                }
                dir = path::split(dir).0;
            }
            if !is_found {
                found.extend(arguments.get(1).cloned());
            }
        }
        Possible::one_of(found)
    }

    fn read_configuration(
        &mut self,
        file: &UnitFile,
        path: &Possible,
        default: Option<&Possible>,
        context: &Context,
    ) -> Possible {
        let mut values = Vec::new();
        for path in self.note_files(path, context) {
            for mut path in self.unit_files_like(&path, &context.place) {
                if Path::new(&path).is_dir() || self.exists(&format!("{path}/{UNIT_FILE}")) {
                    let dir = self.shown(&path);
                    self.outline(|outline| outline.read_dirs.extend([dir]));
                    path = format!("{path}/{UNIT_FILE}");
                    self.note(ReadKind::File, &path, None, &context.place);
                }
                if self.exists(&path) {
                    let dirs = [path::split(&path).0, &file.original_dir];
                    self.outline(|outline| outline.read_depth += 1);
                    values.push(self.visit_unit_file(&path, dirs, false, &context.place));
                    self.outline(|outline| outline.read_depth -= 1);
                } else {
                    values.extend(default.cloned());
                }
            }
        }
        if values.is_empty() { Possible::unknown() } else { Possible::one_of(values) }
    }

    /// As JSON, which is how Terragrunt gives them.
    fn variables_in(&self, file: &str) -> Option<Possible> {
        let attributes = syntax::parse_attributes(file, self.content(file)?.into_bytes()).ok()?;
        let values =
            attributes.iter().map(|(name, expr)| Some((name.clone(), Scope::constant(expr).ok()?)));
        Some(Possible::text(&values.collect::<Option<serde_json::Value>>()?.to_string()))
    }
}
