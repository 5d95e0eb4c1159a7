//! What a call may give, and what it reads.

use super::{
    Context, Finder, Owner, ReadKind, UNKNOWN_PATH,
    expression::{constant, literal, may_read},
    paths,
    possible::{GAP, Possible, combinations, has_gap},
};
use hcl::edit::{
    Ident,
    expr::{FuncArgs, FuncCall},
    parser,
};
use serde_json::Value;
use std::path::Path;
use tf_base::text;

/// The content of a larger file counts as unknown.
const LARGEST_FILE: u64 = 1 << 20;

impl Finder<'_> {
    pub(super) fn call(&mut self, call: &FuncCall, context: &Context) -> Possible {
        let mut arguments = Vec::from_iter(call.args.iter().map(|is| self.expression(is, context)));
        let name = call.name.name.as_str();
        if call.args.expand_final() {
            match arguments.pop() {
                Some(Possible::List(items)) => arguments.extend(items.iter().cloned()),
                rest if name == "merge" || name == "concat" => {
                    let all = rest.iter().flat_map(Possible::elements).chain(arguments);
                    return Possible::many(all.flat_map(|part| part.entries()).collect());
                }
                rest => {
                    arguments.extend(rest);
                    if may_read(&format!("{name}(")) {
                        self.note_unbounded(&context.place, UNKNOWN_PATH);
                    }
                    return Possible::made_from(&arguments);
                }
            }
        }
        if !call.name.namespace.is_empty() {
            arguments.iter().for_each(|argument| self.note_mentions(argument, context));
            return Possible::made_from(&arguments);
        }
        if let Owner::Unit(file) = self.owners[context.owner].clone()
            && let Some(value) = self.unit_function(&file, name, &arguments, context)
        {
            return value;
        }
        self.file_function(name, &arguments, context).unwrap_or_else(|| pure(name, &arguments))
    }

    /// `None` for a function that has nothing to do with files.
    fn file_function(
        &mut self,
        name: &str,
        arguments: &[Possible],
        context: &Context,
    ) -> Option<Possible> {
        let (first, second) = (arguments.first()?, arguments.get(1));
        let mut values = Vec::new();
        match name {
            "abspath" => {
                let paths = self.absolute(first, context);
                values.extend(paths.iter().map(|path| Possible::text(&paths::clean(path))));
            }
            "pathexpand" => values.push(first.clone()),
            "fileset" => {
                for dir in self.absolute(first, context) {
                    for pattern in second?.texts() {
                        values.push(self.fileset(&dir, &pattern, context));
                    }
                }
            }
            "templatefile" => {
                for path in self.note_files(first, context) {
                    values.push(self.template_file(&path, second?, context));
                }
            }
            "templatestring" => {
                for text in first.texts() {
                    if has_gap(&text) {
                        self.note_unbounded(&context.place, "renders a template that is not known");
                    }
                    values.push(self.render(&text, second?, context));
                }
            }
            _ if name.starts_with("file") => {
                for path in self.note_files(first, context) {
                    // A file that is missing here may be one that Bazel makes.
                    let known = match name {
                        "file" => self.content(&path).map(|text| Possible::text(&text)),
                        "fileexists" if Path::new(&path).is_file() => {
                            Some(Value::from(true).into())
                        }
                        _ => None,
                    };
                    values.push(known.unwrap_or_else(Possible::unknown));
                }
            }
            _ => return None,
        }
        Some(Possible::one_of(values))
    }

    /// Gives their absolute paths.
    pub(super) fn note_files(&mut self, path: &Possible, context: &Context) -> Vec<String> {
        let paths = self.absolute(path, context);
        paths.iter().for_each(|path| self.note(ReadKind::File, path, None, &context.place));
        paths.iter().map(|path| paths::clean(path)).collect()
    }

    pub(super) fn content(&self, path: &str) -> Option<String> {
        self.in_repository(path)?;
        if let Some(content) = self.generated(path) {
            return Some(text::decode(&content));
        }
        let metadata = fs_err::metadata(path).ok()?;
        if !metadata.is_file() || metadata.len() > LARGEST_FILE {
            return None;
        }
        Some(text::decode(&fs_err::read(path).ok()?))
    }

    fn fileset(&mut self, dir: &str, pattern: &str, context: &Context) -> Possible {
        let (start, rest) = tf_address::path::split_pattern(pattern);
        // Bazel may add files, so the names are given as a pattern and not as those on the disk.
        let names = paths::pattern_with_gaps(pattern);
        if has_gap(dir) || has_gap(pattern) {
            self.note(ReadKind::Set, &format!("{dir}/{names}"), None, &context.place);
        } else {
            self.note(ReadKind::Set, &format!("{dir}/{start}"), Some(rest), &context.place);
        }
        Possible::set_of(vec![Possible::text(&names)])
    }

    fn template_file(&mut self, path: &str, variables: &Possible, context: &Context) -> Possible {
        if !has_gap(path) {
            return match self.content(path) {
                Some(text) => self.render(&text, variables, context),
                None => {
                    // It may be a remote module's, or one that Bazel makes.
                    self.note_mentions(variables, context);
                    Possible::unknown()
                }
            };
        }
        let Some(files) = self.files_like(path) else {
            self.note_unbounded(&context.place, "renders a template that is not known");
            return Possible::unknown();
        };
        for file in files {
            if let Some(text) = self.content(&file).filter(|text| may_read(text)) {
                self.render(&text, variables, context);
            }
        }
        Possible::unknown()
    }

    fn render(&mut self, text: &str, variables: &Possible, context: &Context) -> Possible {
        let Ok(template) = parser::parse_template(text) else {
            if may_read(text) && (text.contains("${") || text.contains("%{")) {
                self.note_unbounded(&context.place, "renders a template that cannot be read");
            }
            return Possible::unknown();
        };
        // A template sees none of the module's names, so any other name is one that we do not know.
        let owner = match self.owners[context.owner] {
            Owner::Unit(_) => context.owner,
            _ => self.add_owner(Owner::Generated),
        };
        let mut inner = Context { owner, names: Vec::new(), ..context.clone() };
        for (key, _) in variables.entries() {
            if let Some(name) = key.exact_text() {
                inner = inner.with(&name, variables.get(&key));
            }
        }
        self.template(&template, &inner)
    }

    pub(super) fn add_owner(&mut self, owner: Owner) -> usize {
        self.owners.push(owner);
        self.owners.len() - 1
    }
}

fn pure(name: &str, arguments: &[Possible]) -> Possible {
    if name == "try" {
        let sure = arguments.iter().position(|argument| argument.exact().is_some());
        return Possible::one_of(arguments[..sure.map_or(arguments.len(), |at| at + 1)].to_vec());
    }
    let choices = Vec::from_iter(arguments.iter().map(|argument| argument.choices().to_vec()));
    match combinations(&choices).filter(|ways| !ways.is_empty()) {
        Some(ways) => Possible::one_of(ways.iter().map(|way| {
            let exact = way.iter().map(Possible::exact).collect::<Option<_>>();
            exact.and_then(|exact| apply(name, exact)).unwrap_or_else(|| partly_known(name, way))
        })),
        None => partly_known(name, arguments),
    }
}

fn apply(name: &str, arguments: Vec<Value>) -> Option<Possible> {
    let arguments = arguments.into_iter().map(literal).collect::<Option<FuncArgs>>()?;
    constant(&FuncCall::new(Ident::try_new(name).ok()?, arguments).into())
}

/// For the functions that hand on their arguments, or parts of them.
fn partly_known(name: &str, arguments: &[Possible]) -> Possible {
    let elements = || Vec::from_iter(arguments.iter().flat_map(Possible::elements));
    match (name, arguments) {
        ("coalesce" | "coalescelist", _) => Possible::one_of(arguments.to_vec()),
        ("sensitive" | "nonsensitive" | "tostring" | "tomap", [only]) => only.clone(),
        ("lookup", [map, key, default @ ..]) => {
            Possible::one_of([map.get(key)].into_iter().chain(default.to_vec()))
        }
        ("element" | "one", [list, ..]) => Possible::one_of(list.elements()),
        ("toset" | "setunion" | "setintersection" | "setsubtract", _) => {
            Possible::set_of(elements())
        }
        ("concat" | "compact" | "distinct" | "reverse" | "sort" | "tolist" | "values", _) => {
            Possible::list_of(elements())
        }
        ("keys", [map]) => Possible::list_of(map.entries().into_iter().map(|is| is.0).collect()),
        ("flatten", [list]) => Possible::list_of(flatten(list)),
        ("merge", _) => merge(arguments),
        ("dirname", [Possible::Text(path)]) => Possible::text(&format!("{path}/..")),
        ("basename", [Possible::Text(_)]) => Possible::text(&GAP.to_string()),
        ("trimspace" | "chomp", [Possible::Text(text)]) => Possible::text(text.trim()),
        // To these, a gap is a letter like any other.
        ("format" | "join", _) => {
            let with_gaps = arguments.iter().map(with_gaps).collect::<Option<_>>();
            let value = with_gaps.and_then(|with_gaps| apply(name, with_gaps));
            value.unwrap_or_else(|| Possible::made_from(arguments))
        }
        _ => Possible::made_from(arguments),
    }
}

fn with_gaps(value: &Possible) -> Option<Value> {
    match (value, &value.texts()[..]) {
        (Possible::List(items), _) => items.iter().map(with_gaps).collect(),
        (Possible::Scalar(value), _) => Some(value.clone()),
        (_, [only]) => Some((**only).into()),
        _ => None,
    }
}

fn flatten(list: &Possible) -> Vec<Possible> {
    let mut found = Vec::new();
    for element in list.elements() {
        for choice in element.choices() {
            match choice {
                Possible::List(_) => found.extend(flatten(choice)),
                // It may be a list or a map.
                Possible::Many(_) => {
                    found.extend(flatten(choice).into_iter().chain([choice.clone()]))
                }
                _ => found.push(choice.clone()),
            }
        }
    }
    found
}

fn merge(maps: &[Possible]) -> Possible {
    let entries = maps.iter().flat_map(Possible::entries);
    if !maps.iter().all(|map| matches!(map, Possible::Map(_) | Possible::Scalar(_))) {
        return Possible::many(entries.collect());
    }
    Possible::map(entries.filter_map(|(key, value)| Some((key.exact_text()?.to_string(), value))))
}
