//! What a name in a module may stand for.

use super::{Context, Finder, Owner, possible::Possible};
use crate::{Attributes, Expr, Inputs, Scope, syntax::Block};
use hcl::edit::expr::TraversalOperator;
use std::rc::Rc;

/// With more instances than this, `count.index` counts as unknown.
const MOST_COUNTED: u64 = 200;

fn name_in<'a>(steps: &[&'a TraversalOperator], at: usize) -> Option<&'a str> {
    match steps.get(at)? {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        TraversalOperator::Index(index) => index.as_str(),
        _ => None,
    }
}

/// The value, if [`Scope`] knows all of it.
fn exact(scope: &Scope, reference: &str, context: &Context) -> Option<Possible> {
    let expr = Expr::from_text((*context.place).clone(), reference);
    let value = Possible::from(scope.evaluate(&expr).ok()?);
    // That stands for an absolute path, which it does not know.
    if value.texts_inside().iter().any(|text| text.contains('\0')) { None } else { Some(value) }
}

impl Finder<'_> {
    pub(super) fn reference(
        &mut self,
        object: &str,
        steps: &[&TraversalOperator],
        context: &Context,
    ) -> Possible {
        if let Some((_, value)) = context.names.iter().rfind(|(name, _)| **name == *object) {
            return self.follow(value.clone(), steps, context);
        }
        let Some(name) = name_in(steps, 0) else {
            return self.follow(Possible::unknown(), steps, context);
        };
        let reference = format!("{object}.{name}");
        let start = match (self.owners[context.owner].clone(), object) {
            (Owner::Module(_) | Owner::Generated, "path") if name == "cwd" => {
                Possible::text(&self.work_dir)
            }
            (Owner::Generated, "path") => Possible::text("."),
            (Owner::Generated, _) => Possible::unknown(),
            (Owner::Unit(file), _) => self.once(context.owner, &reference, |finder| {
                finder.unit_reference(&file, context.owner, object, name)
            }),
            (Owner::Module(scope), "var" | "local" | "path" | "terraform" | "tofu") => {
                self.once(context.owner, &reference, |finder| {
                    exact(&scope, &reference, context).unwrap_or_else(|| {
                        match (object, scope.module().locals.get(name)) {
                            ("var", _) => finder.variable(&scope, name, context),
                            ("local", Some(expr)) => {
                                finder.attribute(expr, &Context::new(context.owner))
                            }
                            _ => Possible::unknown(),
                        }
                    })
                })
            }
            (Owner::Module(scope), _) => return self.of_block(&scope, object, steps, context),
        };
        self.follow(start, &steps[1..], context)
    }

    /// A reference that leads back to itself is unknown.
    pub(super) fn once(
        &mut self,
        owner: usize,
        reference: &str,
        work_out: impl FnOnce(&mut Self) -> Possible,
    ) -> Possible {
        let key = (owner, reference.to_owned());
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        self.known.insert(key.clone(), Possible::unknown());
        let value = work_out(self);
        self.known.insert(key, value.clone());
        value
    }

    /// For a variable whose value [`Scope`] does not know.
    fn variable(&mut self, scope: &Scope, name: &str, context: &Context) -> Possible {
        let Some(declaration) = scope.module().variables.get(name) else {
            return Possible::unknown();
        };
        let default = declaration.get("default").map(|default| self.attribute(default, context));
        let Some((caller, call)) = self.call_of(scope) else {
            return Possible::one_of(default.into_iter().chain([Possible::unknown()]));
        };
        let Some(argument) = call.get(name) else {
            return default.unwrap_or_else(Possible::unknown);
        };
        let instances = self.instances(&call, &Context::new(caller));
        let mut given = Vec::from_iter(instances.iter().map(|is| self.attribute(argument, is)));
        if declaration.contains_key("nullable") {
            given.extend(default);
        }
        // A type may fill in defaults, and a set has an order of its own.
        let kind = declaration.get("type");
        if let Some(kind) = kind.filter(|kind| has_defaults(kind.text())) {
            given.extend(kind.text().split('"').map(Possible::text));
            return Possible::made_from(&given);
        }
        let given = Possible::one_of(given);
        let is_set = kind.is_some_and(|kind| kind.text().trim_matches('"').starts_with("set"));
        if is_set { Possible::set_of(given.elements()) } else { given }
    }

    /// The owner that calls the module, and its `module` block. `None` for the root, and if the call
    /// cannot be told from another.
    pub(super) fn call_of(&self, scope: &Scope) -> Option<(usize, Block)> {
        let Inputs::Call { caller, arguments, .. } = &scope.inputs else { return None };
        let is_caller = |is: &Owner| matches!(is, Owner::Module(is) if Rc::ptr_eq(is, caller));
        let module = caller.module();
        let mut calls = module.calls.iter().filter(|call| are_same(&call.arguments, arguments));
        let call = calls.next().filter(|_| calls.next().is_none())?;
        let block = module.whole_body().blocks_of("module").find(|is| is.label() == call.name)?;
        Some((self.owners.iter().position(is_caller)?, block.clone()))
    }

    /// The owners for one `module` block of `caller`. There is none if the call has not been followed.
    pub(super) fn called_by(&self, caller: &Rc<Scope>, name: &str) -> Vec<usize> {
        let is_called = |owner: &Owner| {
            let Owner::Module(scope) = owner else { return false };
            matches!(&scope.inputs, Inputs::Call { caller: is, .. } if Rc::ptr_eq(is, caller))
                && self.call_of(scope).is_some_and(|(_, call)| call.label() == name)
        };
        (0..self.owners.len()).filter(|at| is_called(&self.owners[*at])).collect()
    }

    /// A module's output, or an attribute that a resource or a data source is given. Any instance will do.
    fn of_block(
        &mut self,
        scope: &Rc<Scope>,
        object: &str,
        steps: &[&TraversalOperator],
        context: &Context,
    ) -> Possible {
        let (kind, labels, rest) = match (object, name_in(steps, 0), name_in(steps, 1)) {
            ("module", Some(name), _) => (object, vec![name], &steps[1..]),
            ("data", Some(kind), Some(name)) => (object, vec![kind, name], &steps[2..]),
            (_, name, _) => ("resource", vec![object, name.unwrap_or("")], &steps[1..]),
        };
        let body = scope.module().whole_body();
        let Some(block) = body.blocks_of(kind).find(|block| block.labels == labels) else {
            return self.follow(Possible::unknown(), steps, context);
        };
        let is_repeated = block.get("count").or(block.get("for_each")).is_some();
        let Some(name) = name_in(rest, usize::from(is_repeated)) else {
            return self.follow(Possible::unknown(), steps, context);
        };
        let reference = format!("{kind}.{}.{name}", labels.join("."));
        let value = self.once(context.owner, &reference, |finder| {
            let mut found = Vec::new();
            if kind == "module" {
                for owner in finder.called_by(scope, block.label()) {
                    let Owner::Module(called) = finder.owners[owner].clone() else { continue };
                    let output = called.module().outputs.get(name).and_then(|is| is.get("value"));
                    found.extend(output.map(|expr| finder.attribute(expr, &Context::new(owner))));
                }
            } else if let Some(expr) = block.get(name) {
                for instance in finder.instances(block, &Context::new(context.owner)) {
                    found.push(finder.attribute(expr, &instance));
                }
            }
            // The provider may fill in what is not given.
            let is_null = |value: &Possible| matches!(value, Possible::Scalar(is) if is.is_null());
            let may_be_filled =
                kind != "module" && found.iter().flat_map(Possible::choices).any(is_null);
            if found.is_empty() || may_be_filled {
                found.push(Possible::unknown());
            }
            Possible::one_of(found)
        });
        if !is_repeated {
            return self.follow(value, &rest[1..], context);
        }
        let instance = Possible::map([(name.to_owned(), value)]);
        self.follow(Possible::list_of(vec![instance]), rest, context)
    }

    /// One context for each instance that the block may have.
    pub(super) fn instances(&mut self, block: &Block, context: &Context) -> Vec<Context> {
        let object = |members: &[(&str, &Possible)]| {
            Possible::map(
                members.iter().map(|(name, value)| ((*name).to_owned(), (*value).clone())),
            )
        };
        if let Some(expr) = block.get("for_each") {
            let mut instances = Vec::new();
            for collection in self.attribute(expr, context).choices() {
                for (key, value) in collection.entries() {
                    let is_set = matches!(collection, Possible::List(_)) && block.kind != "import";
                    let key = if is_set { value.clone() } else { key };
                    instances
                        .push(context.with("each", object(&[("key", &key), ("value", &value)])));
                }
            }
            return instances;
        }
        let Some(expr) = block.get("count") else { return vec![context.clone()] };
        let counts = self.attribute(expr, context).texts();
        let counts: Option<Vec<u64>> = counts.iter().map(|count| count.parse().ok()).collect();
        let indexes = match counts.and_then(|counts| counts.into_iter().max()) {
            Some(count @ ..=MOST_COUNTED) => {
                (0..count).map(|at| Possible::Scalar(at.into())).collect()
            }
            _ => vec![Possible::unknown()],
        };
        indexes.iter().map(|index| context.with("count", object(&[("index", index)]))).collect()
    }
}

fn are_same(arguments: &Attributes, others: &Attributes) -> bool {
    let start = |all: &Attributes| all.values().next().map(|expr| expr.text().as_ptr());
    start(arguments) == start(others)
}

/// Whether a type has an `optional` with a second argument.
fn has_defaults(kind: &str) -> bool {
    kind.match_indices("optional(").any(|(at, word)| {
        let mut depth = 0;
        for letter in kind[at + word.len()..].chars() {
            match letter {
                '(' | '{' | '[' => depth += 1,
                ')' | '}' | ']' if depth == 0 => return false,
                ')' | '}' | ']' => depth -= 1,
                ',' if depth == 0 => return true,
                _ => {}
            }
        }
        false
    })
}
