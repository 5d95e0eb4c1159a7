//! Prints how many megabytes of configuration one core scans in a second, from memory.
//!
//! It reads the directories below those given as arguments, or else copies of `sample.tf`.

use std::{hint::black_box, io, path::Path, time::Instant};
use tf_config::{Loader, MemoryTree, file_names};
use tf_protocol::Engine;

const BYTES: usize = 100_000_000;

fn main() -> io::Result<()> {
    let mut trees = Vec::new();
    for dir in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        load(Path::new(&dir), &mut trees)?;
    }
    if trees.is_empty() {
        trees.push(MemoryTree::from_iter([("main.tf", include_str!("sample.tf"))]));
    }
    let (started, mut scanned) = (Instant::now(), 0);
    while scanned < BYTES {
        for tree in &trees {
            black_box(Loader::new(Engine::Terraform, tree).module(""));
            scanned += tree.files.values().map(Vec::len).sum::<usize>();
        }
    }
    println!("{}", scanned as f64 / 1e6 / started.elapsed().as_secs_f64());
    Ok(())
}

fn load(dir: &Path, trees: &mut Vec<MemoryTree>) -> io::Result<()> {
    let mut tree = MemoryTree::default();
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() {
            load(&entry.path(), trees)?;
        } else if entry.file_type()?.is_file() && file_names::is_configuration(&name) {
            tree.files.insert(name, fs_err::read(entry.path())?);
        }
    }
    trees.extend(Some(tree).filter(|tree| !tree.files.is_empty()));
    Ok(())
}
