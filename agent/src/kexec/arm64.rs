//! Lays out a kernel as Linux's boot protocol for arm64 asks. Debian's Linux 6.1 cannot do that
//! itself there, as it can on amd64.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use dtoolkit::fdt::Fdt;
use dtoolkit::model::{DeviceTree, DeviceTreeProperty};

use crate::bytes::Fields;
use crate::sys::{self, Segment};

/// What a kernel's start is a multiple of. It suits the other parts and every size of page too.
const ALIGNMENT: u64 = 2 << 20;
/// Offsets in a kernel's header.
const TEXT_OFFSET: usize = 8;
const IMAGE_SIZE: usize = 16;
const MAGIC: usize = 56;
/// kexec enters with empty registers, and Linux wants its device tree in x0. The two addresses follow.
const ENTRY: [u32; 4] = [
    0x5800_0091, // ldr x17, the kernel's address
    0x5800_00a0, // ldr x0, the device tree's
    0xd61f_0220, // br x17
    0xd503_201f, // nop
];

#[derive(Debug, PartialEq)]
struct Layout {
    kernel: Range<u64>,
    initramfs: Range<u64>,
    tree: Range<u64>,
    entry: Range<u64>,
}

pub fn load(kernel: &File, initramfs: &File, args: &str) -> io::Result<()> {
    let (kernel, initramfs) = (bytes_of(kernel)?, bytes_of(initramfs)?);
    let length = initramfs.len() as u64;
    let layout = Layout::of(&kernel, length, &fs::read_to_string("/proc/iomem")?)?;
    let start = layout.initramfs.start;
    let tree = device_tree(&fs::read("/sys/firmware/fdt")?, args, start..start + length)?;
    let addresses = [layout.kernel.start, layout.tree.start].map(u64::to_le_bytes);
    let entry = [ENTRY.map(u32::to_le_bytes).concat(), addresses.concat()].concat();
    let segments = [
        (&kernel, layout.kernel),
        (&initramfs, layout.initramfs),
        (&tree, layout.tree),
        (&entry, layout.entry.clone()),
    ];
    let segments = segments.map(|(bytes, place)| Segment { bytes, place });
    sys::kexec_load(layout.entry.start, &segments)
}

fn bytes_of(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

impl Layout {
    /// `iomem` is the text of `/proc/iomem`.
    fn of(kernel: &[u8], initramfs_length: u64, iomem: &str) -> io::Result<Self> {
        if kernel.array_at(MAGIC) != Some(*b"ARM\x64") {
            return Err(io::Error::other("the kernel is no arm64 Image"));
        }
        let number = |offset| kernel.array_at(offset).map_or(0, u64::from_le_bytes);
        let within = |free: Range<u64>| {
            let mut next = free.start;
            let mut place = |size: u64| {
                let start = next.checked_next_multiple_of(ALIGNMENT)?;
                next = (start.checked_add(size)?).checked_next_multiple_of(ALIGNMENT)?;
                (next <= free.end).then_some(start..next)
            };
            let size = number(IMAGE_SIZE).max(kernel.len() as u64);
            let base = place(size.checked_add(number(TEXT_OFFSET))?)?;
            Some(Self {
                kernel: base.start + number(TEXT_OFFSET)..base.end,
                initramfs: place(initramfs_length)?,
                tree: place(ALIGNMENT)?,
                entry: place(ALIGNMENT)?,
            })
        };
        (free_memory(iomem).into_iter().find_map(within))
            .ok_or_else(|| io::Error::other("no free range of memory is large enough for Talos"))
    }
}

/// The RAM that neither the firmware nor the running kernel has reserved. Those are indented.
fn free_memory(iomem: &str) -> Vec<Range<u64>> {
    let (mut free, mut is_ram) = (Vec::<Range<u64>>::new(), false);
    for line in iomem.lines() {
        let number = |text: &str| u64::from_str_radix(text.trim(), 16).ok();
        let entry = line.split_once(" : ").and_then(|(range, name)| {
            let (first, last) = range.split_once('-')?;
            Some((number(first)?..number(last)?.checked_add(1)?, name))
        });
        let Some((range, name)) = entry else { continue };
        if !line.starts_with(' ') {
            is_ram = name == "System RAM";
            free.extend(is_ram.then_some(range));
        } else if let Some(rest) = free.pop_if(|_| is_ram) {
            free.extend([rest.start..range.start, rest.start.max(range.end)..rest.end]);
        }
    }
    free.retain(|range| !range.is_empty());
    free
}

/// The running kernel's tree, which also leads to UEFI's tables, with what is new for the next.
fn device_tree(current: &[u8], args: &str, initramfs: Range<u64>) -> io::Result<Vec<u8>> {
    let current = Fdt::new(current).map_err(io::Error::other)?;
    let mut tree = DeviceTree::from_fdt(&current);
    let chosen = (tree.find_node_mut("/chosen"))
        .ok_or_else(|| io::Error::other("the device tree has no /chosen"))?;
    // These were this kernel's, which has zeroed them.
    for seed in ["kaslr-seed", "rng-seed"] {
        chosen.remove_property(seed);
    }
    for property in [
        DeviceTreeProperty::new_unchecked("bootargs", args),
        DeviceTreeProperty::new_unchecked("linux,initrd-start", initramfs.start),
        DeviceTreeProperty::new_unchecked("linux,initrd-end", initramfs.end),
    ] {
        chosen.add_property(property);
    }
    Ok(tree.to_dtb())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const IOMEM: &str = "\
09000000-09000fff : ARMH0011:00
  09000000-09000fff : ARMH0011:00
40000000-5bffffff : System RAM
  40210000-41ffffff : Kernel code
  43000000-4300ffff : reserved
5c000000-5c0fffff : reserved
5c100000-5fffffff : System RAM
";

    #[test]
    fn the_parts_lie_aligned_in_the_first_free_range_that_holds_them_all() {
        let mut kernel = vec![0; 64];
        kernel[MAGIC..][..4].copy_from_slice(b"ARM\x64");
        kernel[IMAGE_SIZE..][..8].copy_from_slice(&(31 * MIB).to_le_bytes());
        let at = |start: u64, end: u64| 0x4320_0000 + start * MIB..0x4320_0000 + end * MIB;
        let expected = Layout {
            kernel: at(0, 32),
            initramfs: at(32, 42),
            tree: at(42, 44),
            entry: at(44, 46),
        };
        assert_eq!(Layout::of(&kernel, 9 * MIB, IOMEM).unwrap(), expected);
        assert!(Layout::of(&kernel, 400 * MIB, IOMEM).is_err());
        assert!(Layout::of(&kernel[..40], MIB, IOMEM).is_err());
        kernel[TEXT_OFFSET..][..8].fill(0xff);
        assert!(Layout::of(&kernel, MIB, IOMEM).is_err());
    }
}
