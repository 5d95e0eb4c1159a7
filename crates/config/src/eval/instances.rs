//! The instances that `count` and `for_each` make of a block, and of the module calls above it.

use super::{Inputs, Names, Outcome, Scope, Stop, Typed, invalid, typed::Members, unknown};
use crate::{Attributes, Expr};
use std::rc::Rc;

/// Of one block, and of one module through all the calls that lead to it.
const MOST_INSTANCES: usize = 1000;

pub struct Instance {
    /// A string, or a number for `count`. It is absent if the block has neither argument, or if this
    /// one stands for all instances because they cannot be known.
    pub key: Option<Typed>,
    /// Its `each` or `count`.
    pub names: Names,
}

impl Instance {
    /// Stands for any instance, so that what does not depend on `each` or `count` is still known.
    fn any(why: Stop) -> Self {
        let part = why.into_part();
        Self { key: None, names: Names::default().with("each", part.clone()).with("count", part) }
    }

    fn new(key: Typed, name: &str, members: &[(&str, &Typed)]) -> Self {
        let members = members.iter().map(|(name, value)| ((*name).to_owned(), (*value).clone()));
        let names = Names::default().with(name, Members::from_iter(members).into());
        Self { key: Some(key), names }
    }
}

impl Scope {
    /// The instances of the block with these arguments.
    pub(super) fn instances(&self, arguments: &Attributes) -> Vec<Instance> {
        let (expr, found) = match (arguments.get("count"), arguments.get("for_each")) {
            (Some(count), _) => (count, self.counted(count)),
            (_, Some(for_each)) => (for_each, self.keyed(for_each)),
            _ => return vec![Instance { key: None, names: Names::default() }],
        };
        found.unwrap_or_else(|stop| vec![Instance::any(stop.at(expr.place()))])
    }

    fn counted(&self, count: &Expr) -> Outcome<Vec<Instance>> {
        let count = self.evaluate_with(count, &Names::default())?.whole()?;
        let count = usize::try_from(count).map_err(|_| invalid("a count cannot be negative"))?;
        check_count(count)?;
        let instance = |index: Typed| Instance::new(index.clone(), "count", &[("index", &index)]);
        Ok((0..count).map(Typed::from).map(instance).collect())
    }

    fn keyed(&self, for_each: &Expr) -> Outcome<Vec<Instance>> {
        let collection = self.evaluate_with(for_each, &Names::default())?;
        let pairs = collection.pairs()?;
        let is_named = |(key, _): &(Typed, Typed)| matches!(key, Typed::String(_));
        if !pairs.iter().all(is_named) {
            return Err(collection.mistyped("a map or a set of strings"));
        }
        check_count(pairs.len())?;
        let instance = |(key, value): (Typed, Typed)| {
            Instance::new(key.clone(), "each", &[("key", &key), ("value", &value)])
        };
        Ok(pairs.into_iter().map(instance).collect())
    }

    /// A scope for each instance of this module. There is none if a call above it has none.
    pub(super) fn module_instances(self: &Rc<Self>) -> Vec<Rc<Self>> {
        let Inputs::Call { caller, arguments, .. } = &self.inputs else {
            return vec![self.clone()];
        };
        let callers = caller.module_instances();
        let is_repeated = arguments.contains_key("count") || arguments.contains_key("for_each");
        if !is_repeated && matches!(&callers[..], [only] if Rc::ptr_eq(only, caller)) {
            return vec![self.clone()];
        }
        let mut scopes = Vec::new();
        for each in &callers {
            let instances = each.instances(arguments).into_iter();
            scopes.extend(instances.map(|instance| self.called_by(each, arguments, instance)));
            if let Err(stop) = check_count(scopes.len()) {
                return vec![self.any_instance(&stop)];
            }
        }
        scopes
    }

    /// One scope that stands for all instances of this module.
    fn any_instance(self: &Rc<Self>, why: &Stop) -> Rc<Self> {
        let Inputs::Call { caller, arguments, .. } = &self.inputs else { return self.clone() };
        self.called_by(&caller.any_instance(why), arguments, Instance::any(why.clone()))
    }

    fn called_by(&self, caller: &Rc<Self>, arguments: &Attributes, instance: Instance) -> Rc<Self> {
        let inputs = Inputs::from_caller(caller.clone(), arguments.clone());
        let scope = Self::unshared(self.module.clone(), inputs, &self.path_module, &self.workspace);
        Rc::new(Self { instance: instance.names, ..scope })
    }
}

pub(super) fn check_count(count: usize) -> Outcome<()> {
    if count > MOST_INSTANCES {
        return Err(unknown(&format!("each of more than {MOST_INSTANCES} instances")));
    }
    Ok(())
}
