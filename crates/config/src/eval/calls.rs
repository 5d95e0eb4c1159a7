//! Function calls: their arguments, and the few functions that need more than the values of those.

use super::{
    Context, Outcome, Scope, Stop, Typed, constraint,
    functions::{self, Needs},
    invalid, unknown,
};
use hcl::edit::expr::{Expression, FuncCall};
use tf_base::Problem;

impl Scope {
    pub(super) fn call(&self, call: &FuncCall, context: Context) -> Outcome {
        let name = call.name.name.as_str();
        match &call.name.namespace[..] {
            [] => {}
            [core] if core.as_str() == "core" => {}
            _ => return Err(unknown(&format!("the provider function {name}()"))),
        }
        if let Some(engine) = self.module.engine
            && engine.dialect().lacks_functions.contains(&name)
        {
            let problem = Problem::new(format!("{engine} has no function {name}()"));
            return Err(problem.fix("use another function").into());
        }
        let written = Vec::from_iter(call.args.iter().filter(|_| !call.args.expand_final()));
        let guarded = Context { is_guarded: true, ..context };
        match (name, &written[..]) {
            ("try", [_, ..]) => {
                for expression in written {
                    match self.value(expression, guarded) {
                        Err(Stop::Invalid(_)) => {}
                        other => return other,
                    }
                }
                Err(invalid("every argument of try() fails"))
            }
            ("can", [expression]) => match self.value(expression, guarded) {
                Err(Stop::Invalid(_)) => Ok(false.into()),
                other => other.map(|_| true.into()),
            },
            ("nonsensitive", [expression]) => self.without_mark(expression, context),
            ("convert", [value, kind]) => {
                let value = self.value(value, context)?;
                value.check_exact()?;
                constraint::apply(kind, &value)
            }
            // Templates within templates differ between the engines.
            ("templatefile", [path, variables]) if !context.is_in_template => {
                let text = functions::files::text(self, &self.value(path, context)?)?;
                self.template_text(&text, &self.value(variables, context)?, context)
            }
            // Terraform takes the template only from a reference.
            ("templatestring", [template @ Expression::Traversal(_), variables])
                if !context.is_in_template =>
            {
                let Typed::String(text) = self.value(template, context)? else {
                    return Err(unknown("a template that is no string"));
                };
                let rendered =
                    self.template_text(&text, &self.value(variables, context)?, context)?;
                Ok(rendered.path().map_err(Stop::uncaught)?.into())
            }
            _ => self.call_with_values(name, call, context),
        }
    }

    fn call_with_values(&self, name: &str, call: &FuncCall, context: Context) -> Outcome {
        let (function, needs) = functions::find(name)?;
        let mut arguments: Vec<_> = call
            .args
            .iter()
            .map(|argument| self.part(argument, context))
            .collect::<Outcome<_>>()?;
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            arguments.extend_from_slice(last.items()?);
        }
        for argument in &arguments {
            context.spend(argument.size()?)?;
            match needs {
                Needs::Exact => argument.check_exact()?,
                Needs::Known => argument.check_known()?,
                Needs::Convertible if context.is_guarded => argument.check_exact()?,
                Needs::Convertible | Needs::Shape => {}
            }
        }
        function.call(self, &arguments)
    }

    /// What is sensitive is otherwise unknown, so only a mark that the argument itself puts on is
    /// taken off. The value of a sensitive variable stays unknown, and so never reaches the pins.
    fn without_mark(&self, expression: &Expression, context: Context) -> Outcome {
        if let Expression::FuncCall(call) = expression
            && call.name.name.as_str() == "sensitive"
            && call.name.namespace.is_empty()
            && !call.args.expand_final()
            && let [inner] = Vec::from_iter(&call.args)[..]
        {
            return self.value(inner, context);
        }
        self.value(expression, context)
    }
}
