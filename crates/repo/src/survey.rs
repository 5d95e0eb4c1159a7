//! All binaries of a workspace, as Bazel and the checkout tell of them.

use crate::{Declared, Reader, ReleaseFiles, Repository, Root, RootFiles, Side, Targets, Universe};
use std::{path::Path, rc::Rc};
use tf_base::Result;
use tf_config::{DiskTree, Tree};
use tf_protocol::member::VariableFile;
use tf_workspace::Bazel;

pub struct Survey {
    pub targets: Targets,
    pub reader: Rc<Reader>,
    /// The working tree, with that reader.
    pub side: Side,
    /// In the order of their labels.
    pub roots: Vec<Declared>,
    /// For each of `roots`, as they were before Terragrunt was asked about any.
    pub files: Vec<RootFiles>,
}

/// What a survey is taken of.
pub struct Subject<'a> {
    pub bazel: &'a Bazel,
    pub workspace: &'a Path,
    pub universe: &'a Universe,
    pub releases: &'a ReleaseFiles,
    /// Those that a stack gives to every root.
    pub variable_files: &'a [VariableFile],
}

impl Subject<'_> {
    /// `tree` has the workspace's files, and `targets` what Bazel says of it.
    pub fn reader(&self, tree: Rc<dyn Tree>, targets: &Targets) -> Reader {
        let mut reader = Reader::new(self.workspace, tree, targets);
        reader.variable_files = self.variable_files.to_vec();
        reader
    }
}

impl Survey {
    pub fn take(subject: &Subject) -> Result<Self> {
        let mut targets = Targets::query(subject.bazel, subject.universe, subject.releases)?;
        let declare = |targets: &Targets| {
            Vec::from_iter(targets.binaries().map(|label| Declared::read(targets, label)))
        };
        let mut roots = declare(&targets);
        let generated = roots.iter().flat_map(Declared::unbuilt_files).collect();
        if targets.build(subject.bazel, &generated)? {
            roots = declare(&targets);
        }
        let reader = subject.reader(Rc::new(DiskTree(subject.workspace.to_owned())), &targets);
        let files = roots.iter().map(|root| reader.read(root)).collect();
        let reader = Rc::new(reader);
        let side = Side::of_checkout(subject.bazel, reader.clone());
        Ok(Self { targets, reader, side, roots, files })
    }

    /// A root has the same position there as here.
    pub fn repository(&self) -> Repository {
        Repository::new(self.described_roots().collect(), !self.targets.may_lack_roots)
    }

    /// With the state address of each unit that [`Self::side`] has been asked about.
    pub fn described_roots(&self) -> impl Iterator<Item = Root> {
        self.roots.iter().zip(&self.files).map(|(root, files)| {
            let mut description = files.description.clone();
            if let Some(state) = self.reader.unit_state(root) {
                description.state = state.map(|state| state.address);
            }
            Root::new(root, description)
        })
    }
}
