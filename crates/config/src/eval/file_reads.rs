use super::{Scope, WORKING_DIRECTORY, to_string};
use crate::Expr;
use hcl::edit::expr::Expression;
use tf_base::Place;

/// A call of `file`, `fileset` or one of their kin, whose path is known before the engine runs.
#[derive(Debug, PartialEq, Eq)]
pub struct FileRead {
    pub function: String,
    /// From the root module, unless it is absolute.
    pub path: String,
    /// The pattern of a `fileset`, if that is known too.
    pub pattern: Option<String>,
    pub place: Place,
}

impl Scope {
    pub fn file_reads(&self) -> Vec<FileRead> {
        self.module.path_uses.iter().filter_map(|call| self.file_read(call)).collect()
    }

    fn file_read(&self, expr: &Expr) -> Option<FileRead> {
        let Expression::FuncCall(call) = expr.parse(true).ok()? else { return None };
        let argument = |index| self.expression(call.args.get(index)?, 0).and_then(to_string).ok();
        let function = call.name.name.as_str().to_owned();
        let pattern = if function == "fileset" { argument(1) } else { None };
        let path = argument(0)?.replacen(WORKING_DIRECTORY, ".", 1);
        Some(FileRead { function, path, pattern, place: expr.place() })
    }
}
