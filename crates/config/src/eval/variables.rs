use super::{Context, Names, Outcome, Scope, Value, constraint, unknown};
use crate::{Attributes, Expr, Module, Tree, file_names, read_attributes, syntax};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Place, Problem, Result};

/// Where a module's variables get their values.
#[derive(Clone)]
pub enum Inputs {
    Root(Rc<Assignments>),
    Call {
        caller: Rc<Scope>,
        arguments: Attributes,
        asked: Rc<RefCell<BTreeSet<String>>>,
    },
    /// Any variable might be set, so not even its default can be trusted.
    Unknown,
}

/// The values given to a root module. A later assignment beats an earlier one.
#[derive(Clone, Default)]
pub struct Assignments {
    /// Every assignment of each variable, weakest first.
    pub(super) values: BTreeMap<String, Vec<Assignment>>,
    /// A variable file that cannot be read might set anything, but matters only once a value is needed.
    pub(super) unreadable: Option<Problem>,
    /// Why the values of these variables are not known yet.
    unknown: BTreeMap<String, &'static str>,
    /// The variables that evaluation has asked for so far.
    asked: RefCell<BTreeSet<String>>,
}

#[derive(Clone)]
pub enum Assignment {
    /// From `TF_VAR_name` or `-var`, so the variable's type decides how it is read.
    Text(String),
    File(Expr),
}

impl Assignments {
    /// `environment` is the weakest source, and the auto-loaded files of `dir` follow.
    pub fn load(environment: &BTreeMap<String, String>, tree: &dyn Tree, dir: &str) -> Self {
        let mut assignments = Self::default();
        for (name, text) in environment {
            assignments.set(name, Assignment::Text(text.clone()));
        }
        match tree.list(dir) {
            Ok(names) => {
                for name in file_names::auto_variables(&names) {
                    assignments.add_file(read_attributes(tree, &path::child(dir, name)));
                }
            }
            Err(why) => assignments.unreadable = Some(why.into()),
        }
        assignments
    }

    pub fn set(&mut self, name: &str, value: Assignment) {
        self.values.entry(name.to_owned()).or_default().push(value);
    }

    pub fn set_unknown(&mut self, name: &str, why: &'static str) {
        self.unknown.insert(name.to_owned(), why);
    }

    /// Sets each variable to a value in JSON.
    pub fn add_json(&mut self, values: &BTreeMap<String, String>) {
        let members =
            values.iter().map(|(name, json)| format!("{}: {json}", serde_json::json!(name)));
        let text = format!("{{{}}}", Vec::from_iter(members).join(", "));
        self.add_file(syntax::parse_attributes("inputs.json", text.into_bytes()));
    }

    /// Takes the outcome of reading a variable file.
    pub fn add_file(&mut self, file: Result<Attributes>) {
        match file {
            Ok(file) => {
                for (name, value) in file {
                    self.set(&name, Assignment::File(value));
                }
            }
            Err(problem) => self.unreadable = Some(problem),
        }
    }

    /// The values given to those variables of `module` that evaluation has asked for so far.
    pub fn asked_values(&self, module: &Module) -> BTreeMap<String, Value> {
        let value = |name: String| {
            let value = self.get(&name, has_complex_type(module.variables.get(&name)?))?.ok()?;
            Some((name, value.to_json().ok()?))
        };
        let asked = self.asked.borrow().clone();
        asked.into_iter().filter_map(value).collect()
    }

    /// Whether evaluation has asked for a variable of `module` that has neither a value nor a default.
    pub fn lacks_asked_value(&self, module: &Module) -> bool {
        let has_default =
            |name: &str| module.variables.get(name).is_some_and(|it| it.contains_key("default"));
        let asked = self.asked.borrow();
        asked.iter().any(|name| !self.values.contains_key(name) && !has_default(name))
    }

    fn get(&self, name: &str, is_complex: bool) -> Option<Outcome> {
        self.asked.borrow_mut().insert(name.to_owned());
        if let Some(problem) = &self.unreadable {
            return Some(Err(problem.clone().into()));
        }
        if let Some(why) = self.unknown.get(name) {
            return Some(Err(Problem::new(format!("var.{name} {why}")).into()));
        }
        Some(self.values.get(name)?.last()?.typed(name, is_complex))
    }
}

impl Assignment {
    /// Whether both are known to give the variable with this declaration the same value.
    pub fn agrees_with(&self, other: &Self, declaration: &Attributes) -> bool {
        let value_of = |assignment: &Self| {
            let value = assignment.typed("", has_complex_type(declaration)).ok()?;
            // The environment has only text, where a file may have a number or a bool.
            value.text().map(Value::String).or_else(|_| value.to_json()).ok()
        };
        value_of(self).is_some_and(|value| Some(value) == value_of(other))
    }

    pub(super) fn value(&self, name: &str, is_complex: bool) -> Result<Value> {
        Ok(self.typed(name, is_complex)?.to_json()?)
    }

    fn typed(&self, name: &str, is_complex: bool) -> Outcome {
        match self {
            Self::File(value) => Scope::typed_constant(value),
            Self::Text(text) if is_complex => {
                let place = Place { file: format!("the value of var.{name}"), line: 1 };
                Scope::typed_constant(&Expr::from_text(place, text))
            }
            Self::Text(text) => Ok(text.as_str().into()),
        }
    }
}

/// The variable's type as it is written, or nothing.
fn type_of(declaration: &Attributes) -> &str {
    declaration.get("type").map_or("", |kind| kind.text().trim_matches('"'))
}

/// Whether the engines read a value from `-var` or the environment as an expression.
pub(super) fn has_complex_type(declaration: &Attributes) -> bool {
    !matches!(type_of(declaration), "" | "string" | "number" | "bool")
}

impl Inputs {
    /// The values of these arguments, as text that changes whenever one of them does.
    pub fn describe(&self, names: &BTreeSet<String>) -> String {
        let Self::Call { caller, arguments, .. } = self else { return String::new() };
        let value = |name| {
            let value = caller.evaluate_with(arguments.get(name)?, &Names::default()).ok()?;
            value.to_json_with(&|_| Ok(Value::Null)).ok()
        };
        names.iter().map(|name| value(name).unwrap_or_default()).collect::<Value>().to_string()
    }

    /// The variables that evaluation has asked for so far.
    pub fn asked(&self) -> BTreeSet<String> {
        if let Self::Call { asked, .. } = self { asked.borrow().clone() } else { BTreeSet::new() }
    }

    pub fn from_caller(caller: Rc<Scope>, arguments: Attributes) -> Self {
        Self::Call { caller, arguments, asked: Rc::default() }
    }
}

/// Whether the variable is declared with `<name> = true`, or with `false`.
fn flag(declaration: &Attributes, name: &str) -> Option<bool> {
    Scope::typed_constant(declaration.get(name)?).and_then(|flag| flag.bool()).ok()
}

impl Scope {
    pub(super) fn evaluate_variable(&self, name: &str, context: Context) -> Outcome {
        let refuse = |what: &str, remedy: &str| {
            Err(Problem::new(format!("var.{name} {what}")).fix(remedy).into())
        };
        let Some(declaration) = self.module.variables.get(name) else {
            return refuse("is not declared", "add a variable block for it");
        };
        if self.module.sensitive_variables().contains(name) {
            return refuse(
                "is sensitive, and its value would be written to disk",
                "keep secrets out of sources: use a credential helper, an SSH key or .netrc",
            );
        }
        if flag(declaration, "const") == Some(false) {
            let remedy = "declare it const = true, or use a literal";
            return refuse("is declared with const = false", remedy);
        }

        let given = match &self.inputs {
            Inputs::Root(assignments) => assignments.get(name, has_complex_type(declaration)),
            Inputs::Call { caller, arguments, asked } => {
                asked.borrow_mut().insert(name.to_owned());
                let context = context.afresh(&self.instance);
                arguments.get(name).map(|value| caller.evaluate_in(value, context))
            }
            Inputs::Unknown => return Err(unknown(&format!("var.{name}"))),
        };
        let is_nullable = flag(declaration, "nullable") != Some(false);
        let given = given.transpose()?.filter(|value| is_nullable || !value.is_null());
        let value = match (given, declaration.get("default")) {
            (Some(value), _) => value,
            (None, Some(default)) => Self::typed_constant(default)?,
            (None, None) if matches!(self.inputs, Inputs::Root(_)) => {
                let remedy = format!(
                    "give it a default, or set it in a *.auto.tfvars file listed in data, or add \
                     vars = {{\"{name}\": \"...\"}} to the deps tag.\n\
                     If a binary sets it, run @rules_terraform//terraform:lock"
                );
                return refuse("has no value before the engine runs", &remedy);
            }
            (None, None) => {
                return refuse("is not set by the caller", "pass it in the module block");
            }
        };
        let Some(kind) = declaration.get("type") else { return Ok(value) };
        // In JSON, a type is written as a string.
        let written = serde_json::from_str(kind.text()).unwrap_or_else(|_| kind.text().to_owned());
        let written = Expr::from_text(kind.place(), &written).parse(false)?;
        constraint::apply(&written, &value).map_err(|stop| stop.at(kind.place()))
    }
}
