//! Which outputs of other roots a module uses, and without which of them its plan would fail.
//!
//! This follows each `terraform_remote_state` and `tfe_outputs` through indexes, splats, locals and loops.
//! Where one goes somewhere else, such as into a function or a module, any of its outputs may be used.

mod expressions;

use super::{Names, Scope, template};
use crate::{
    Expr,
    syntax::{Block, Body},
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Place;
use tf_protocol::member::OutputNames;

#[derive(Clone, Default)]
pub struct OutputUses {
    pub names: OutputNames,
    /// Those that nothing covers if they are missing, each with a place that uses it.
    pub required: BTreeMap<String, Place>,
}

/// All uses in one instance of a module.
pub(super) struct Uses(Vec<Use>);

struct Use {
    read: Read,
    /// `None` stands for any.
    output: Option<String>,
    /// Absent if the plan goes on without it.
    required_at: Option<Place>,
}

/// Some instances of a data source.
#[derive(Clone)]
struct Read {
    /// Its position among the module's.
    block: usize,
    key: Key,
}

#[derive(Clone)]
enum Key {
    All,
    Only(String),
    Unknown,
}

/// What an expression stands for.
#[derive(Clone)]
enum Held {
    /// The list or map that `count` or `for_each` makes of a data source.
    Instances(usize),
    Instance(Read),
    Outputs(Read),
    /// The instances in an order that we do not work out.
    Values(usize),
    /// A local that may tell whether an output is there.
    Test,
}

#[derive(Clone, Default)]
struct Surroundings {
    names: Names,
    /// By a loop's variable, or by a name such as `each.value` or `local.net`.
    held: BTreeMap<String, Held>,
    /// Whether an error here would be caught, or never come about.
    is_covered: bool,
}

struct Finder<'a> {
    scope: &'a Scope,
    around: Surroundings,
    place: Option<Place>,
    elements: usize,
    /// How often something has been seen that may tell whether an output is there.
    tests: usize,
    found: Vec<Use>,
}

impl Scope {
    pub(super) fn output_uses(&self) -> Uses {
        let mut finder = Finder {
            scope: self,
            around: Surroundings::default(),
            place: None,
            elements: 0,
            tests: 0,
            found: Vec::new(),
        };
        // One local may name another, in any order.
        loop {
            let known = finder.around.held.len();
            finder.found.clear();
            for (name, expr) in &self.module.locals {
                let tests = finder.tests;
                let held = finder.attribute(expr);
                if let Some(held) = held.or((finder.tests > tests).then_some(Held::Test)) {
                    finder.around.held.insert(format!("local.{name}"), held);
                }
            }
            if finder.around.held.len() == known {
                break;
            }
        }
        for block in self.module.whole_body().blocks.iter().filter(|block| block.kind != "locals") {
            finder.block(block);
        }
        Uses(finder.found)
    }

    /// Whether a read's `defaults` give this output, or may.
    pub(super) fn has_default(&self, block: &Block, names: &Names, output: &str) -> bool {
        block.get("defaults").is_some_and(|defaults| match self.evaluate_with(defaults, names) {
            Ok(value) if value.is_null() => false,
            Ok(value) => value.members().map_or(true, |members| members.contains_key(output)),
            Err(_) => true,
        })
    }
}

impl OutputUses {
    pub(super) fn any() -> Self {
        Self { names: OutputNames::Any, required: BTreeMap::new() }
    }
}

impl Uses {
    /// Those of one instance of a data source. `key` is absent if it stands for all, and `is_alone` if it has no other.
    pub fn of(&self, block: usize, key: Option<&str>, is_alone: bool) -> OutputUses {
        let mut uses = OutputUses::default();
        // Should a use be spelled in some way that we do not see, that must not pass for none.
        if self.0.iter().all(|one| one.read.block != block) {
            uses.names = OutputNames::Any;
        }
        for Use { read, output, required_at } in self.0.iter().filter(|one| one.read.block == block)
        {
            let is_certain = match (&read.key, key) {
                (Key::All, _) => true,
                (Key::Only(used), Some(own)) if used == own => true,
                (Key::Only(_), Some(_)) => continue,
                (Key::Unknown, Some(_)) => is_alone,
                (_, None) => false,
            };
            uses.names.add(
                &output
                    .clone()
                    .map_or(OutputNames::Any, |name| OutputNames::Only(BTreeSet::from([name]))),
            );
            if let (Some(name), Some(place), true) = (output, required_at, is_certain) {
                uses.required.entry(name.clone()).or_insert_with(|| place.clone());
            }
        }
        uses
    }
}

impl Finder<'_> {
    fn block(&mut self, block: &Block) {
        let outer = self.around.clone();
        let (tests, found) = (self.tests, self.found.len());
        let count = block.get("count").and_then(|count| self.attribute(count));
        self.use_any(count);
        let is_guarded = self.found.len() > found;
        let iterator = match block.get("iterator") {
            _ if block.kind != "dynamic" => "each".to_owned(),
            Some(name) => name.reference().concat(),
            None => block.label().to_owned(),
        };
        match block.get("for_each").and_then(|for_each| self.attribute(for_each)) {
            Some(Held::Instances(block) | Held::Values(block)) => {
                self.around.held.insert(
                    format!("{iterator}.value"),
                    Held::Instance(Read { block, key: Key::All }),
                );
            }
            other => self.use_any(other),
        }
        self.around.is_covered |= is_guarded || self.tests > tests;

        if block.kind == "dynamic" {
            let elements = block
                .get("for_each")
                .map(|expr| self.scope.evaluate_with(expr, &self.around.names));
            self.around.is_covered |=
                matches!(elements.map(|value| value?.pairs()), Some(Ok(pairs)) if pairs.is_empty());
            self.body(&block.body);
        } else if block.get("count").or(block.get("for_each")).is_none() {
            self.body(&block.body);
        } else if block.body.expressions().iter().any(|expr| self.may_hold_a_read(expr)) {
            let instances = self.scope.instances(&block.body.attributes);
            if instances.is_empty() {
                self.around.is_covered = true;
                self.body(&block.body);
            }
            for instance in instances {
                self.around.names = instance.names;
                self.body(&block.body);
            }
        }
        self.around = outer;
    }

    fn body(&mut self, body: &Body) {
        for (name, expr) in &body.attributes {
            if !["count", "depends_on", "for_each"].contains(&name.as_str()) {
                let held = self.attribute(expr);
                self.use_any(held);
            }
        }
        body.blocks.iter().for_each(|block| self.block(block));
    }

    /// Spares parsing most of a module.
    fn may_hold_a_read(&self, expr: &Expr) -> bool {
        let types = self.scope.module.state_readers.iter().map(Block::label);
        let names = self.around.held.keys().filter_map(|name| name.rsplit('.').next());
        types.chain(names).any(|word| expr.text().contains(word))
    }

    fn attribute(&mut self, expr: &Expr) -> Option<Held> {
        if !self.may_hold_a_read(expr) {
            return None;
        }
        self.place = Some(expr.place());
        let Ok(parsed) = template::parse(expr, true) else {
            for block in 0..self.scope.module.state_readers.len() {
                self.use_any(Some(Held::Instances(block)));
            }
            return None;
        };
        self.follow(&parsed)
    }
}
