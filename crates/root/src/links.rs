//! The engines follow links on the way to a local module, so its `path.module` is its real
//! directory. The build may not have seen such a link, but a run can.

use std::collections::BTreeMap;
use tf_address::path;
use tf_config::Tree;
use tf_protocol::Manifest;

/// Moves each module that the checkout reaches through a link to its real place in the stage.
pub fn follow_links(manifest: &mut Manifest, checkout: &dyn Tree) {
    // Where the native CLI finds the module of each call. A call's key sorts after its caller's.
    let mut native_dirs: BTreeMap<&str, String> = BTreeMap::new();
    let mut moves = BTreeMap::new();
    for (key, call) in &manifest.calls {
        let Some(staged) = manifest.sources.iter().find(|dir| dir.stage == call.dir) else {
            continue;
        };
        // The key of a test's module starts with the file's name, which is no call.
        let caller = key.rsplit_once('.').and_then(|(caller, _)| native_dirs.get(caller));
        let source = call.source.expose().replace('\\', "/");
        let named = path::join(caller.unwrap_or(&manifest.root), &source);
        let real = checkout.real_dir(&staged.source);
        if named.is_some_and(|named| checkout.real_dir(&named) == real) {
            if real != call.dir && checkout.real_dir(&manifest.root) == manifest.root {
                moves.insert(call.dir.clone(), real.clone());
            }
            native_dirs.insert(key, real);
        } else {
            native_dirs.insert(key, staged.source.clone());
        }
    }
    if !moves.is_empty() {
        move_modules(manifest, &moves);
    }
}

fn move_modules(manifest: &mut Manifest, moves: &BTreeMap<String, String>) {
    for call in manifest.calls.values_mut() {
        if let Some(real) = moves.get(&call.dir) {
            call.dir.clone_from(real);
        }
    }
    let mut files = BTreeMap::new();
    for (stage_path, key) in std::mem::take(&mut manifest.files) {
        let holders = manifest.sources.iter().filter(|dir| path::contains(&dir.stage, &stage_path));
        let holder = holders.max_by_key(|dir| dir.stage.len());
        match holder.and_then(|dir| Some((dir, moves.get(&dir.stage)?))) {
            Some((dir, real)) => {
                files.insert(path::child(real, &path::relative(&dir.stage, &stage_path)), key);
            }
            None => {
                // Data that lies outside its module was moved along with it, and is now looked
                // for at its own path.
                if let Some(own) = key.workspace_path()
                    && own != stage_path
                {
                    files.entry(own.to_owned()).or_insert_with(|| key.clone());
                }
                files.insert(stage_path, key);
            }
        }
    }
    manifest.files = files;
    for dir in &mut manifest.sources {
        if let Some(real) = moves.get(&dir.stage) {
            dir.stage.clone_from(real);
            dir.source.clone_from(real);
        }
    }
    manifest.sources.sort();
    manifest.sources.dedup();
}
