//! Gives every binary of a BUILD file what the `tf_binary` directives say, or tells why it cannot get that.
//! Both `generate` and the Gazelle language go by this.

use super::binary_arguments::{self, Obstacle};
use crate::{
    decide::binary_settings::holds_for,
    rule::{DIRECTIVE_MARK, Setting, Writer},
    scan::{
        Findings,
        binary_calls::{self, BinaryCall},
    },
};
use tf_address::path;
use tf_base::{Place, Problem, problem};
use tf_workspace::{
    BinaryKey, BinarySetting,
    starlark::{self, Piece},
};

/// The binaries of one directory.
pub struct Binaries<'a> {
    pub findings: &'a Findings,
    pub dir: &'a str,
    pub settings: &'a [Setting<'a>],
    pub writer: Writer,
}

/// Why a setting cannot be written, and how to let that happen.
type Hindrance = (String, String);

impl Binaries<'_> {
    /// `text` with the binaries brought up to date. Nothing else in it changes.
    pub fn update(&self, text: &str, problems: &mut Vec<Problem>) -> String {
        let checkout = &self.findings.scan.checkout;
        let has_work = !self.settings.is_empty() || text.contains(DIRECTIVE_MARK);
        if !has_work || checkout.directories[self.dir].directives.has_errors {
            return text.to_owned();
        }
        let statements = starlark::split(text, '\n').unwrap_or_default();
        let (mut updated, mut done) = (String::new(), 0);
        for call in binary_calls::find(checkout, self.dir, text) {
            let code = &text[call.range.clone()];
            let statement = statements.iter().find(|statement| statement.code == code);
            let hindrance = self.hindrance(&call, statement);
            if let Some(arguments) = self.update_call(text, &call, hindrance, problems)
                && let Some(before) = text.get(done..call.range.start)
            {
                updated += before;
                updated += &starlark::block(&format!("{}(", call.function), &arguments, ")", 0);
                done = call.range.end;
            }
        }
        updated + &text[done..]
    }

    /// Whether another directive tells the writer to leave the BUILD file alone, and which.
    pub fn forbidding_directive(&self) -> Option<&'static str> {
        let directory = &self.findings.scan.checkout.directories[self.dir];
        let text = directory.build_file.as_ref().map_or("", |(_, text)| text);
        let is_ignored = starlark::comments(text)
            .iter()
            .any(|comment| comment.text.split_whitespace().next() == Some("gazelle:ignore"));
        let is_generates =
            self.writer == Writer::Generate && self.findings.existing[self.dir].is_editable;
        if directory.directives.excludes(self.dir) {
            Some("gazelle:exclude")
        } else {
            (is_ignored && !is_generates).then_some("gazelle:ignore")
        }
    }

    /// What keeps us from changing the call at all. `statement` is the one that it is the whole of.
    fn hindrance(&self, call: &BinaryCall, statement: Option<&Piece>) -> Option<Hindrance> {
        let BinaryCall { function, origin, .. } = call;
        if let Some(directive) = self.forbidding_directive() {
            Some((format!("{directive} covers this file"), format!("remove {directive}")))
        } else if let Some(file) = &origin.unmapped_in {
            let rule = &origin.rule;
            Some((
                format!("{function} may be a macro that calls {rule}"),
                format!(
                    "if it declares no binary, move it to a file that does not load {rule}. Otherwise have it pass its attributes on, and add `# gazelle:map_kind {rule} {function} {file}`"
                ),
            ))
        } else if statement.is_some_and(Piece::is_kept) {
            Some(explain(Obstacle::Kept, "it"))
        } else if statement.and_then(Piece::name).is_none() {
            Some((
                "it is no plain call with a plain name".to_owned(),
                "declare each binary by a call of its own".to_owned(),
            ))
        } else {
            None
        }
    }

    /// The new arguments, if they differ.
    fn update_call(
        &self,
        text: &str,
        call: &BinaryCall,
        hindrance: Option<Hindrance>,
        problems: &mut Vec<Problem>,
    ) -> Option<Vec<Piece>> {
        let (mut arguments, mut has_changed) = (call.arguments.clone(), false);
        for key in BinaryKey::ALL.into_iter().filter(|key| holds_for(*key, &call.origin.rule)) {
            let wanted =
                Vec::from_iter(self.settings.iter().filter(|one| one.directive.key == key));
            let checkout = &self.findings.scan.checkout;
            let repeated = wanted.iter().find(|one| {
                binary_arguments::repeats_with_select(&arguments, one, checkout, self.dir, text)
            });
            if let Some(setting) = repeated.filter(|_| hindrance.is_none()) {
                problems.push(self.repetition(call, setting));
                continue;
            }
            let outcome = match &hindrance {
                Some(hindrance) => Err(hindrance.clone()),
                None => binary_arguments::update(&mut arguments, key, &wanted, self.dir)
                    .map_err(|obstacle| explain(obstacle, key.attribute())),
            };
            match outcome {
                Ok(is_changed) => has_changed |= is_changed,
                Err(hindrance) => {
                    let lacking = wanted
                        .iter()
                        .filter(|one| !binary_arguments::has(&arguments, one, self.dir));
                    problems.extend(lacking.map(|setting| self.lack(call, setting, &hindrance)));
                }
            }
        }
        has_changed.then_some(arguments)
    }

    /// What a message calls the binary, and where it stands.
    fn subject_and_place(&self, call: &BinaryCall) -> (String, Place) {
        let directory = &self.findings.scan.checkout.directories[self.dir];
        let (file, text) =
            directory.build_file.as_ref().map_or(("BUILD.bazel", ""), |(name, text)| (name, text));
        let name = name_of(call);
        // The text that is being updated may have gained lines, and the user sees the file as it is.
        let old = binary_calls::find(&self.findings.scan.checkout, self.dir, text);
        let old = old.iter().find(|old| old.function == call.function && name_of(old) == name);
        let line = old.map_or(0, |old| text[..old.range.start].matches('\n').count()) + 1;
        let subject =
            name.map_or(format!("what {} declares", call.function), |name| format!(":{name}"));
        (subject, Place { file: path::child(self.dir, file), line })
    }

    fn repetition(&self, call: &BinaryCall, setting: &Setting) -> Problem {
        let (subject, here) = self.subject_and_place(call);
        let BinarySetting { key, value, place } = setting.directive;
        let (word, attribute) = (BinarySetting::word(*key, value), key.attribute());
        problem!("{subject} would have {word} of {place} twice, because its {attribute} names that too and has a select")
            .at(here)
            .fix(format!(
                "take {} out of the select and of all else that is added to the first list. To do without the directive, add `# gazelle:tf_binary_without {word}`",
                binary_arguments::literal(setting)
            ))
    }

    fn lack(&self, call: &BinaryCall, setting: &Setting, (cause, remedy): &Hindrance) -> Problem {
        let (subject, here) = self.subject_and_place(call);
        let BinarySetting { key, value, place } = setting.directive;
        let (word, literal) =
            (BinarySetting::word(*key, value), binary_arguments::literal(setting));
        let code = if key.is_list() { format!("[{literal}]") } else { literal };
        problem!("{subject} lacks {word} of {place}, and cannot get it because {cause}")
            .at(here)
            .fix(format!(
                "{remedy}, or give it {} = {code} yourself. To do without, add `# gazelle:tf_binary_without {word}`",
                key.attribute()
            ))
    }
}

fn name_of(call: &BinaryCall) -> Option<String> {
    let mut keywords = call.arguments.iter().filter_map(Piece::as_keyword);
    starlark::unquote(keywords.find(|(name, _)| *name == "name")?.1)
}

fn explain(obstacle: Obstacle, subject: &str) -> Hindrance {
    match obstacle {
        Obstacle::Kept => {
            (format!("{subject} has a `# keep` comment"), "remove that comment".to_owned())
        }
        Obstacle::NoPlainList => (
            format!("{subject} does not start with a plain list"),
            format!("write {subject} = [] + (what it is now)"),
        ),
        Obstacle::OwnValue => {
            (format!("it has its own {subject}"), format!("remove its {subject}"))
        }
        Obstacle::Unpacked => ("the call has **".to_owned(), "write its attributes out".to_owned()),
    }
}
