//! The recorded answers of talosctl in `tests/data/talos-patches`.

use std::fs;
use std::path::{Path, PathBuf};

use ironwake_lab::Scratch;

use crate::patchers::{as_talos_writes, base, data, difference, ironwake, talosctl};

#[test]
fn every_recorded_case_gives_talosctls_answer() {
    let scratch = Scratch::new("patch-cases");
    let cases = listing(&data().join("cases"));
    assert!(cases.len() >= 49, "cases are missing");
    let faults: Vec<String> = (cases.iter())
        .filter_map(|case| {
            Some(format!(
                "{}: {}",
                case.display(),
                check(case, &scratch).err()?
            ))
        })
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn check(case: &Path, scratch: &Scratch) -> Result<(), String> {
    let base = base(fs::read_to_string(case.join("base")).unwrap().trim());
    let mut patches = listing(case);
    patches.retain(|path| path.file_name().unwrap().to_string_lossy().starts_with('0'));
    let ours = ironwake(&base, &patches).into_result();
    if case.join("error.txt").exists() {
        let earlier = &patches[..patches.len() - 1];
        if !earlier.is_empty() {
            ironwake(&base, earlier).into_result()?;
        }
        return ours.map_or(Ok(()), |_| Err("the last patch was not refused".to_owned()));
    }
    let ours = as_talos_writes(scratch, &ours?)?;
    let theirs = talosctl(&case.join("expected.yaml"), &[])?;
    if ours != theirs {
        return Err(difference(&ours, &theirs));
    }
    Ok(())
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
