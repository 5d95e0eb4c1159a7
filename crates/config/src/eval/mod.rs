//! Static evaluation: the values that are known before any provider runs. For everything else it
//! says what it cannot know, and where. It never guesses: a value is the engine's, or it is unknown.

mod calls;
mod constraint;
mod convert;
mod expression;
mod functions;
mod instances;
mod number;
mod operators;
mod output_uses;
mod reach;
mod reads;
mod sensitive;
mod state_reads;
mod stop;
mod template;
mod traversal;
mod typed;
mod types;
mod variables;

pub use output_uses::OutputUses;
pub use reach::{ArchivedDir, KnownArchive, Reach};
pub use reads::{PathRead, ReadKind, ReadSearch, Reads, UnitOutline};
pub use sensitive::SensitiveValues;
pub use serde_json::Value;
pub use state_reads::{ReadSettings, SeenRead};
pub use variables::{Assignment, Assignments, Inputs};

use crate::{Expr, Module};
use expression::{Context, Names};
use hcl::edit::expr::{Expression, ObjectKey};
use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};
use stop::{Outcome, Stop, invalid, unknown};
use tf_base::{Problem, Result};
use typed::Typed;

/// Far above real use. It stops a chain of locals from overflowing the stack.
const MAX_DEPTH: usize = 160;

/// Stands for the root module's absolute path. A file read can start with it; nothing else can use it.
const WORKING_DIRECTORY: &str = "\0working directory";

/// One call of a module: its variables, locals and paths.
pub struct Scope {
    module: Rc<Module>,
    inputs: Inputs,
    /// The caller's `each` or `count`, if this is one instance of the call.
    instance: Names,
    path_module: String,
    workspace: String,
    /// Each is evaluated once, however often it is used. `None` marks one that is being evaluated.
    locals: RefCell<HashMap<String, Option<Outcome>>>,
    variables: RefCell<HashMap<String, Outcome>>,
}

impl Scope {
    /// `path_module` is the way from the root module to this one.
    pub fn new(module: Rc<Module>, inputs: Inputs, path_module: &str, workspace: &str) -> Rc<Self> {
        Rc::new(Self::unshared(module, inputs, path_module, workspace))
    }

    fn unshared(module: Rc<Module>, inputs: Inputs, path_module: &str, workspace: &str) -> Self {
        let (path_module, workspace) = (path_module.to_owned(), workspace.to_owned());
        let (instance, locals, variables) = Default::default();
        Self { module, inputs, instance, path_module, workspace, locals, variables }
    }

    pub fn module(&self) -> &Rc<Module> {
        &self.module
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        let value = self.evaluate_with(expr, &Names::default())?;
        Ok(value.to_json().map_err(|stop| stop.at(expr.place()))?)
    }

    pub fn string(&self, expr: &Expr) -> Result<String> {
        let value = self.evaluate_with(expr, &Names::default())?;
        Ok(value.text().map_err(|stop| stop.at(expr.place()))?)
    }

    /// Evaluates an expression that may refer to nothing.
    pub fn constant(expr: &Expr) -> Result<Value> {
        Ok(Self::typed_constant(expr)?.to_json().map_err(|stop| stop.at(expr.place()))?)
    }

    fn typed_constant(expr: &Expr) -> Outcome {
        let parsed = template::parse(expr, false)?;
        Ok(Self::empty().expression(&parsed, 0).map_err(|problem| problem.at(expr.place()))?)
    }

    pub(crate) fn constant_parsed(expression: &Expression) -> Result<Value> {
        Self::empty().evaluate_parsed(expression)
    }

    pub(crate) fn evaluate_parsed(&self, expression: &Expression) -> Result<Value> {
        Ok(self.expression(expression, 0)?.to_json()?)
    }

    pub(crate) fn constant_key(key: &ObjectKey) -> Result<String> {
        Ok(Self::empty().key(key, Context::new(&Names::default(), &Cell::default()))?)
    }

    fn empty() -> Rc<Self> {
        Self::new(Rc::default(), Inputs::Unknown, ".", "default")
    }

    /// Parts of the value may be unknown. `depth` is how far the caller has recursed.
    fn expression(&self, expression: &Expression, depth: usize) -> Result<Typed> {
        self.expression_with(expression, &Names::default(), depth)
    }

    /// The same, where `names` are bound.
    fn expression_with(
        &self,
        expression: &Expression,
        names: &Names,
        depth: usize,
    ) -> Result<Typed> {
        let work = Cell::default();
        Ok(self.value(expression, Context { depth, ..Context::new(names, &work) })?)
    }

    fn evaluate_with(&self, expr: &Expr, names: &Names) -> Outcome {
        self.evaluate_in(expr, Context::new(names, &Cell::default()))
    }

    fn evaluate_in(&self, expr: &Expr, context: Context) -> Outcome {
        if let Some(text) = expr.plain_string() {
            return Ok(text.into());
        }
        let place = expr.place();
        let context = Context { place: Some(&place), ..context.deeper()? };
        let value = self.value(&template::parse(expr, true)?, context);
        value.map_err(|stop| stop.at(place.clone()))
    }

    /// The value of `object.name`, where `object` starts a reference.
    fn reference(&self, object: &str, name: &str, context: Context) -> Outcome {
        match (object, name) {
            ("var", _) => self.variable(name, context),
            ("local", _) => self.local(name, context),
            ("path", "module") => Ok(self.path_module.as_str().into()),
            ("path", "cwd") => Ok(WORKING_DIRECTORY.into()),
            ("path", "root") => Ok(".".into()),
            ("terraform" | "tofu", "workspace") => Ok(self.workspace.as_str().into()),
            ("data", _) => Err(unknown(&format!("the data source data.{name}"))),
            _ => Err(unknown(&format!("{object}.{name}"))),
        }
    }

    fn variable(&self, name: &str, context: Context) -> Outcome {
        if let Some(known) = self.variables.borrow().get(name) {
            return known.clone();
        }
        let value = self.evaluate_variable(name, context).map_err(Stop::uncaught);
        self.variables.borrow_mut().insert(name.to_owned(), value.clone());
        value
    }

    fn local(&self, name: &str, context: Context) -> Outcome {
        let problem = |what: &str| Problem::new(format!("local.{name} {what}"));
        let Some(expr) = self.module.locals.get(name) else {
            return Err(problem("is not declared").fix("add it to a locals block").into());
        };
        if let Some(known) = self.locals.borrow().get(name) {
            let cycle = || problem("depends on itself").fix("break the cycle").into();
            return known.clone().unwrap_or_else(|| Err(cycle()));
        }
        self.locals.borrow_mut().insert(name.to_owned(), None);
        let value = self.evaluate_in(expr, context.afresh(&Names::default()));
        let value = value.map_err(Stop::uncaught);
        self.locals.borrow_mut().insert(name.to_owned(), Some(value.clone()));
        value
    }
}

/// The text may start with [`WORKING_DIRECTORY`].
fn to_string(value: Typed) -> Result<String> {
    Ok(value.path()?)
}
