//! One side of a change, the working tree or the base, as Terragrunt sees it.
//!
//! Nothing is copied, built or started until some unit is asked about.

use crate::{Declared, GeneratedStack, Reader, Target, Targets, stack_files::StackKey};
use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};
use tempfile::TempDir;
use tf_address::path;
use tf_base::{Label, Result, parallel, problem, text};
use tf_protocol::names::UNIT_FILE;
use tf_units::Inquiry;
use tf_workspace::Bazel;

pub struct Side {
    /// It knows the state address of each unit that has been asked about.
    pub reader: Rc<Reader>,
    make_view: Box<dyn Fn() -> Result<View>>,
    view: OnceCell<Result<View>>,
    pub(crate) stacks: RefCell<BTreeMap<StackKey, Result<Rc<GeneratedStack>>>>,
    bazel: Bazel,
    /// By their targets. All sides share them.
    programs: Rc<RefCell<BTreeMap<Label, Result<PathBuf>>>>,
}

/// A side's files on disk.
pub struct View {
    /// The top of the workspace.
    pub top: PathBuf,
    /// Absent for the checkout itself.
    pub copy: Option<Copied>,
}

pub struct Copied {
    /// Holds the copy, and is removed with this.
    pub scratch: TempDir,
    /// How the whole path of a file in the copy starts, and how that of its original does.
    pub starts: [String; 2],
}

impl View {
    /// The text, with each path in a copy as that of its original.
    pub(crate) fn in_checkout(&self, text: &str) -> String {
        match self.copy.as_ref().map(|copy| &copy.starts) {
            Some([from, to]) => text.replace(from, to),
            None => text.to_owned(),
        }
    }
}

impl Side {
    pub(crate) fn of_checkout(bazel: &Bazel, reader: Rc<Reader>) -> Self {
        let top = reader.workspace.clone();
        Self {
            reader,
            make_view: Box::new(move || Ok(View { top: top.clone(), copy: None })),
            view: OnceCell::new(),
            stacks: RefCell::default(),
            bazel: bazel.clone(),
            programs: Rc::default(),
        }
    }

    /// Another version of the workspace. `make_view` is called at most once.
    pub fn other(&self, reader: Reader, make_view: impl Fn() -> Result<View> + 'static) -> Self {
        Self {
            reader: Rc::new(reader),
            make_view: Box::new(make_view),
            view: OnceCell::new(),
            stacks: RefCell::default(),
            bazel: self.bazel.clone(),
            programs: self.programs.clone(),
        }
    }

    pub fn targets(&self) -> &Targets {
        &self.reader.modules.targets
    }

    pub fn view(&self) -> Result<&View> {
        self.view.get_or_init(&self.make_view).as_ref().map_err(Clone::clone)
    }

    /// The Terragrunt that runs the `unit` target. The user's own Bazel server fetches it, for any side.
    pub fn program(&self, unit: &Label) -> Result<PathBuf> {
        let label = self.targets().rule(unit).and_then(|rule| rule.label("terragrunt"));
        let label = label.ok_or_else(|| problem!("{unit} names no Terragrunt"))?;
        let build = || {
            let built = self.bazel.build_what_it_can(&[label.clone()].into())?;
            let files = if built.is_empty() { [].into() } else { self.bazel.files_of(&built)? };
            let file = files.into_values().flat_map(BTreeMap::into_values).next();
            let file = file.ok_or_else(|| problem!("Terragrunt cannot be fetched"))?;
            // A later build may remove the link that leads to it.
            Ok(fs_err::canonicalize(file)?)
        };
        self.programs.borrow_mut().entry(label.clone()).or_insert_with(build).clone()
    }

    /// Has Terragrunt tell where these binaries keep their state. Those that are no units, or that have
    /// been asked about, are passed over. One that it cannot evaluate keeps an unknown address.
    pub fn ask_about<'a>(&self, binaries: impl IntoIterator<Item = &'a Label>) {
        let (mut units, mut inquiries) = (Vec::new(), Vec::new());
        for label in BTreeSet::from_iter(binaries) {
            if self.reader.units.borrow().contains_key(label) {
                continue;
            }
            let root = Declared::read(self.targets(), label);
            if !root.is_unit() {
                continue;
            }
            match self.inquiry(&root) {
                Ok(inquiry) => {
                    units.push(root);
                    inquiries.push(inquiry);
                }
                Err(why) => drop(self.reader.units.borrow_mut().insert(root.label, Err(why))),
            }
        }
        if units.is_empty() {
            return;
        }
        let top = self.view().map(|view| view.top.as_path());
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let answers = parallel::map(&inquiries, cores, |inquiry| inquiry.make(top.clone()?));
        for ((root, inquiry), environments) in units.into_iter().zip(&inquiries).zip(answers) {
            let answer = environments.and_then(|environments| {
                let (view, mut candidates) = (self.view()?, Vec::new());
                let top = inquiry.generated_in.as_ref().map_or(&view.top, |overlay| &overlay.top);
                for rounds in environments {
                    candidates.extend(self.reader.put_together(&root, rounds, view, top)?);
                }
                Ok(candidates)
            });
            self.reader.units.borrow_mut().insert(root.label, answer);
        }
    }

    pub fn ask_about_all(&self) {
        self.ask_about(self.targets().binaries());
    }

    fn inquiry(&self, root: &Declared) -> Result<Inquiry> {
        let module = root.module.as_ref();
        let Some((module, dir)) = module.and_then(|module| Some((module, module.dir.clone()?)))
        else {
            return Err(problem!("it is another repository's unit"));
        };
        if let Some(why) = &root.left_to_build {
            return Err(why.clone());
        }
        // Terragrunt would not find such a file, and may take a default in its place.
        let rule = self.targets().rule(&module.label);
        let data = rule.map(|rule| rule.labels("data"));
        if let Some(label) = data.iter().flatten().find(|label| self.is_generated(label)) {
            return Err(problem!("Terragrunt may need {label}, which only a build makes"));
        }
        let dependencies = rule.map(|rule| rule.texts("dependency_dirs")).unwrap_or_default();
        let is_read = |dir: &&String| root.inputs.files.contains(&path::child(dir, UNIT_FILE));
        if let Some(dir) = dependencies.iter().find(is_read) {
            return Err(problem!("it both depends on {dir} and reads its {UNIT_FILE}"));
        }
        let files = root.inputs.files.iter().filter(|file| file.contains(".hcl"));
        let contents = files.filter_map(|file| self.reader.tree.read(file).ok());
        let mut contents = Vec::from_iter(contents);
        let stack = root.generation().map(|_| self.stack_of(root)).transpose()?;
        if let Some(stack) = &stack {
            if !stack.generated.units.contains(&dir) {
                return Err(problem!("its stack file does not generate it"));
            }
            let own = stack.overlay.top.join(&dir).join(UNIT_FILE);
            contents.extend(tf_base::files::read_if_present(&own)?);
        }
        let binary = self.targets().rule(&root.label);
        Ok(Inquiry {
            generated_in: stack.map(|stack| stack.overlay.clone()),
            program: self.program(&module.label)?,
            dir,
            variables: self.reader.environment(root),
            dependencies,
            text: contents.iter().map(|content| text::decode(content) + "\n").collect(),
            has_login: binary.is_some_and(|rule| rule.label("env_from").is_some()),
        })
    }

    fn is_generated(&self, label: &Label) -> bool {
        match self.targets().get(label) {
            Some(Target::Generated(_)) => true,
            Some(Target::Rule(rule)) => !rule.outputs.is_empty(),
            _ => false,
        }
    }
}
