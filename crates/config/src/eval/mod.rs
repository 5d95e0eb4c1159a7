//! Static evaluation: the values that are known before any provider runs. For everything else it
//! says what it cannot know, and where.

mod expression;

mod functions;
mod reach;
mod sensitive;
mod state_reads;
mod variables;

pub use reach::{ArchivedDir, KnownArchive, Reach};
pub use sensitive::SensitiveValues;
pub use serde_json::Value;
pub use state_reads::{ReadSettings, SeenRead};
pub use variables::{Assignment, Assignments, Inputs};

use crate::{Expr, Module};
use hcl::edit::expr::{Expression, ObjectKey};
use std::{cell::RefCell, collections::HashMap, rc::Rc};
use tf_base::{Problem, Result};

/// Far above real use. They stop a chain of locals from overflowing the stack or the memory.
const MAX_DEPTH: usize = 160;
const MAX_SIZE: usize = 1 << 20;

/// Stands for the root module's absolute path. A file read can start with it; nothing else can use it.
const WORKING_DIRECTORY: &str = "\0working directory";

/// One call of a module: its variables, locals and paths.
pub struct Scope {
    module: Rc<Module>,
    inputs: Inputs,
    path_module: String,
    workspace: String,
    /// Each is evaluated once, however often it is used. `None` marks one that is being evaluated.
    locals: RefCell<HashMap<String, Option<Result<Rc<Value>>>>>,
    variables: RefCell<HashMap<String, Result<Rc<Value>>>>,
    /// `each.key`, `each.value` or `count.index`, while one instance of a block is evaluated.
    instance: RefCell<HashMap<&'static str, Rc<Value>>>,
}

impl Scope {
    /// `path_module` is the way from the root module to this one.
    pub fn new(module: Rc<Module>, inputs: Inputs, path_module: &str, workspace: &str) -> Rc<Self> {
        let (path_module, workspace) = (path_module.to_owned(), workspace.to_owned());
        Rc::new(Self {
            module,
            inputs,
            path_module,
            workspace,
            locals: RefCell::default(),
            variables: RefCell::default(),
            instance: RefCell::default(),
        })
    }

    pub fn module(&self) -> &Rc<Module> {
        &self.module
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        self.evaluate_at(expr, 0)
            .and_then(without_absolute_path)
            .map_err(|problem| problem.at(expr.place()))
    }

    pub fn string(&self, expr: &Expr) -> Result<String> {
        to_string(self.evaluate(expr)?).map_err(|problem| problem.at(expr.place()))
    }

    /// Evaluates an expression that may refer to nothing.
    pub fn constant(expr: &Expr) -> Result<Value> {
        Self::constant_parsed(&expr.parse(false)?).map_err(|problem| problem.at(expr.place()))
    }

    pub(crate) fn constant_parsed(expression: &Expression) -> Result<Value> {
        Self::empty().expression(expression, 0)
    }

    pub(crate) fn constant_key(key: &ObjectKey) -> Result<String> {
        Self::empty().key(key, 0)
    }

    fn empty() -> Rc<Self> {
        Self::new(Rc::default(), Inputs::Unknown, ".", "default")
    }

    fn evaluate_at(&self, expr: &Expr, depth: usize) -> Result<Value> {
        if let Some(text) = expr.plain_string() {
            return Ok(text.into());
        }
        self.expression(&expr.parse(true)?, depth + 1).map_err(|problem| problem.at(expr.place()))
    }

    /// The value of `object.name`, where `object` starts a reference.
    fn reference(&self, object: &str, name: &str, depth: usize) -> Result<Rc<Value>> {
        let text = match (object, name) {
            ("var", _) => return self.variable(name, depth),
            ("local", _) => return self.local(name, depth),
            ("path", "module") => &self.path_module,
            ("path", "cwd") => WORKING_DIRECTORY,
            ("path", "root") => ".",
            ("terraform" | "tofu", "workspace") => &self.workspace,
            ("data", _) => return Err(unknown(&format!("the data source data.{name}"))),
            _ => {
                let reference = format!("{object}.{name}");
                return self
                    .instance
                    .borrow()
                    .get(&*reference)
                    .cloned()
                    .ok_or_else(|| unknown(&reference));
            }
        };
        Ok(Rc::new(text.into()))
    }

    fn variable(&self, name: &str, depth: usize) -> Result<Rc<Value>> {
        if let Some(known) = self.variables.borrow().get(name) {
            return known.clone();
        }
        let value = self.evaluate_variable(name, depth).and_then(within_size).map(Rc::new);
        self.variables.borrow_mut().insert(name.to_owned(), value.clone());
        value
    }

    fn local(&self, name: &str, depth: usize) -> Result<Rc<Value>> {
        let Some(expr) = self.module.locals.get(name) else {
            return Err(Problem::new(format!("local.{name} is not declared"))
                .fix("add it to a locals block"));
        };
        if let Some(known) = self.locals.borrow().get(name) {
            let cycle =
                || Problem::new(format!("local.{name} depends on itself")).fix("break the cycle");
            return known.clone().unwrap_or_else(|| Err(cycle()));
        }
        self.locals.borrow_mut().insert(name.to_owned(), None);
        let value = self.evaluate_at(expr, depth).and_then(within_size).map(Rc::new);
        self.locals.borrow_mut().insert(name.to_owned(), Some(value.clone()));
        value
    }
}

fn unknown(what: &str) -> Problem {
    Problem::new(format!("{what} cannot be known before the engine runs"))
        .fix("use a literal, a local or a variable whose value is known")
}

fn without_absolute_path(value: Value) -> Result<Value> {
    match value.as_str() {
        Some(text) if text.contains(WORKING_DIRECTORY) => Err(unknown("an absolute path")),
        _ => Ok(value),
    }
}

fn within_size(value: Value) -> Result<Value> {
    match value.to_string().len() {
        ..=MAX_SIZE => Ok(value),
        _ => Err(unknown("a value of more than 1 MiB")),
    }
}

fn mistyped(wanted: &str, found: &Value) -> Problem {
    let found = match found {
        Value::Null => "null",
        Value::Bool(_) => "a bool",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    Problem::new(format!("expected {wanted}, found {found}")).fix(format!("give {wanted} here"))
}

fn to_string(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        other => Err(mistyped("a string", &other)),
    }
}

fn to_bool(value: Value) -> Result<bool> {
    match &value {
        Value::Bool(value) => Ok(*value),
        Value::String(text) => text.parse().map_err(|_| mistyped("a bool", &value)),
        other => Err(mistyped("a bool", other)),
    }
}

fn to_number(value: Value) -> Result<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.ok_or_else(|| mistyped("a number", &value))
}

/// Spells whole numbers without a fraction, as the engines do, so that equal numbers compare equal.
fn from_number(number: f64) -> Result<Value> {
    let is_exact = number.abs() < 2_f64.powi(53);
    let value = serde_json::from_str(&number.to_string()).ok().filter(|_| is_exact);
    value.ok_or_else(|| unknown("a number this large"))
}
