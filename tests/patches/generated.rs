//! Seeded series of patches, given to both patchers.
//!
//! `IRONWAKE_PATCH_SEEDS=1000..3000` tries other series than the usual ones.

use std::ops::Range;
use std::path::PathBuf;

use ironwake_lab::Scratch;

use crate::generator::Generator;
use crate::patchers::{as_talos_writes, base, difference, ironwake, talosctl};

const SEEDS: Range<u64> = 0..120;
const PATCHES_PER_SERIES: usize = 5;

/// What talosctl says of a crash, a free-form value that changes type, and an unknown field.
const KNOWN_DIFFERENCES: [&str; 3] = ["goroutine ", "merge type mismatch", "unknown keys found"];

#[derive(PartialEq)]
enum Agreement {
    SameConfig,
    BothRefuse,
    /// talosctl crashes, or refuses what `docs/patches.md` says that Ironwake takes.
    NoReference,
}

#[test]
fn generated_patches_give_talosctls_answer() {
    let scratch = Scratch::new("generated-patches");
    let (mut agreements, mut faults) = (Vec::new(), Vec::new());
    for seed in seeds() {
        let (base, patches) = series(seed, &scratch);
        match compare(base, &patches, &scratch) {
            Ok(agreement) => agreements.push(agreement),
            Err(fault) => {
                let texts = patches
                    .iter()
                    .map(|it| std::fs::read_to_string(it).unwrap());
                let texts = texts.collect::<Vec<_>>().join("# next patch\n");
                faults.push(format!("seed {seed}, on {base}:\n{texts}{fault}"));
            }
        }
    }
    let count = |kind| agreements.iter().filter(|it| **it == kind).count();
    let (same, refused) = (count(Agreement::SameConfig), count(Agreement::BothRefuse));
    let skipped = count(Agreement::NoReference);
    println!("{same} equal, {refused} refused by both, {skipped} without a reference");
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(same * 3 >= agreements.len(), "too few configs to compare");
    assert!(skipped * 10 <= agreements.len(), "too many series skipped");
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("IRONWAKE_PATCH_SEEDS") else {
        return SEEDS;
    };
    let (start, end) = text.split_once("..").expect("a range such as 0..500");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Most patches that Ironwake refuses are drawn again, or few series would get far.
fn series(seed: u64, scratch: &Scratch) -> (&'static str, Vec<PathBuf>) {
    let mut generator = Generator::new(seed);
    let (mut patches, mut earlier) = (Vec::new(), String::new());
    while patches.len() < PATCHES_PER_SERIES {
        let text = generator.patch(&earlier);
        patches.push(scratch.write(&format!("{}.yaml", patches.len()), &text));
        if ironwake(&base(generator.base), &patches).status.success() {
            earlier += &text;
        } else if generator.one_in(12) {
            break;
        } else {
            patches.pop();
        }
    }
    (generator.base, patches)
}

fn compare(name: &str, patches: &[PathBuf], scratch: &Scratch) -> Result<Agreement, String> {
    let ours = ironwake(&base(name), patches).into_result();
    let ours = ours.and_then(|config| as_talos_writes(scratch, &config));
    match (ours, talosctl(&base(name), patches)) {
        (Ok(ours), Ok(theirs)) if ours == theirs => Ok(Agreement::SameConfig),
        // Talos drops one level of empty sections each time that it writes a config.
        (Ok(ours), Ok(theirs)) => {
            let ours = as_talos_writes(scratch, &ours)?;
            let theirs = as_talos_writes(scratch, &theirs)?;
            if ours != theirs {
                return Err(difference(&ours, &theirs));
            }
            Ok(Agreement::SameConfig)
        }
        (Err(_), Err(_)) => Ok(Agreement::BothRefuse),
        (Ok(_), Err(why)) if KNOWN_DIFFERENCES.iter().any(|it| why.contains(it)) => {
            Ok(Agreement::NoReference)
        }
        (Ok(_), Err(why)) => Err(format!("only talosctl refuses: {why}")),
        (Err(why), Ok(_)) => Err(format!("only Ironwake refuses: {why}")),
    }
}
