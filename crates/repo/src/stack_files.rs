//! What the stack files of one side generate for the units that have targets.

use crate::{Declared, Side};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
    sync::Arc,
};
use tempfile::TempDir;
use tf_address::path;
use tf_base::{Label, Result, problem, text};
use tf_protocol::{Generation, Template, names::STACK_DIR};
use tf_units::{Generated, Overlay, Site, WithoutEngine};

/// A stack file's directory, and the variables that a target adds.
pub(crate) type StackKey = (String, BTreeMap<String, String>);

pub struct GeneratedStack {
    pub(crate) overlay: Arc<Overlay>,
    pub generated: Generated,
    /// The text of each file of values, with paths as they are in the checkout.
    pub values: BTreeMap<String, String>,
}

struct OnSide<'a> {
    side: &'a Side,
    overlay: &'a Overlay,
    /// The copies that some target declares, and the hubs of those targets.
    copies: BTreeSet<String>,
    hubs: Vec<Label>,
    packages: TempDir,
}

impl Declared {
    /// Present if it runs a unit that a stack file generates.
    pub fn generation(&self) -> Option<&Generation> {
        self.module.as_ref()?.generation.as_ref()
    }
}

impl Side {
    /// What comes of the stack file that generates `root`. Its other units share the answer.
    pub fn stack_of(&self, root: &Declared) -> Result<Rc<GeneratedStack>> {
        let (Some(module), Some(generation)) = (&root.module, root.generation()) else {
            return Err(problem!("no stack file generates it"));
        };
        let generate = || self.generate(root, &module.label, &generation.stack_dir).map(Rc::new);
        let key = (generation.stack_dir.clone(), root.env.clone());
        let stack = self.stacks.borrow_mut().entry(key).or_insert_with(generate).clone()?;
        if stack.generated.has_failed_for(generation) {
            return Err(problem!(
                "its source is not the declared one, or cannot be generated here"
            ));
        }
        Ok(stack)
    }

    /// The directories that the stack files of these roots generate for no target.
    pub fn generated_without_target<'r>(
        &self,
        roots: impl Iterator<Item = &'r Declared>,
    ) -> BTreeSet<String> {
        let stacks = roots.filter_map(|root| self.stack_of(root).ok());
        stacks.flat_map(|stack| stack.generated.left_out.clone()).collect()
    }

    fn generate(&self, root: &Declared, unit: &Label, dir: &str) -> Result<GeneratedStack> {
        let view = self.view()?;
        let overlay = Overlay::of(&view.top)?;
        overlay.remove(&path::child(dir, STACK_DIR))?;
        let (copies, hubs) = Default::default();
        let mut site =
            OnSide { side: self, overlay: &overlay, copies, hubs, packages: tempfile::tempdir()? };
        let beside = self.targets().binaries().filter(|label| label.package() == dir);
        for other in beside.chain([&root.label]).map(|it| Declared::read(self.targets(), it)) {
            site.copies.extend(
                other.generation().into_iter().flat_map(|it| it.templates()).map(|it| it.0),
            );
            site.hubs.extend(other.inputs.hubs);
        }
        let (program, env) = (self.program(unit)?, self.reader.environment(root));
        // Terragrunt's messages are left out. They are not masked, and this cause may reach a summary.
        let generated = WithoutEngine { program: &program, env: &env, top: &overlay.top }
            .generate(dir, &site)
            .map_err(|_| problem!("its stack file cannot be generated here"))?;
        let in_checkout = |(name, content): (&String, &Vec<u8>)| {
            (name.clone(), view.in_checkout(&overlay.with_real_paths(&text::decode(content))))
        };
        let values = generated.values.iter().map(in_checkout).collect();
        Ok(GeneratedStack { overlay: Arc::new(overlay), generated, values })
    }
}

impl Site for OnSide<'_> {
    fn prepare(&self, paths: &[String]) -> Result<()> {
        self.overlay.prepare(paths)
    }

    fn locate(&self, _: &str, template: &Template) -> Result<PathBuf> {
        match template.local_dir() {
            Some(dir) => Ok(self.side.view()?.top.join(dir)),
            None => self.side.reader.modules.unpack(template, &self.hubs, self.packages.path()),
        }
    }

    fn wants(&self, dir: &str) -> bool {
        self.copies.iter().any(|copy| path::contains(dir, copy))
    }

    fn goes_on_after_a_failure(&self) -> bool {
        true
    }
}
