//! `ironwake assets`, on miniature inputs. The netboot lab boots what it makes of Debian's.
#![cfg(test)]

mod inputs;

use std::fs;
use std::os::unix::fs::symlink;

use inputs::{BIOS, Inputs, KERNEL, MODULES, RELEASE, efi, kernel};
use ironwake_lab::free_port;

const FROM_PACKAGES: &str = "--agent agent --ipxe-deb ipxe.deb --kernel-deb kernel.deb";

fn from_files() -> String {
    format!("--agent agent --ipxe ipxe --kernel {KERNEL} --modules {MODULES}")
}

#[track_caller]
fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

#[test]
fn the_initramfs_holds_the_agent_and_the_drivers_with_what_they_need() {
    let inputs = Inputs::new();
    let listing = inputs.assets(&from_files()).success();
    let served = inputs.served();
    assert_eq!(
        Vec::from_iter(served.keys()),
        [
            "agent/amd64/initramfs",
            "agent/amd64/vmlinuz",
            "ipxe/snp.efi",
            "ipxe/undionly.kpxe",
            "ipxe/undionly.kpxe.0"
        ]
    );
    assert_eq!(listing.lines().count(), served.len());
    assert_eq!(served["agent/amd64/vmlinuz"], kernel(RELEASE));
    assert_eq!(served["ipxe/snp.efi"], efi(0x8664));
    assert_eq!(served["ipxe/undionly.kpxe.0"], BIOS);

    let files = inputs.initramfs();
    let folder = format!("lib/modules/{RELEASE}/");
    assert_eq!(
        Vec::from_iter(files.keys().map(|name| name.replace(&folder, ""))),
        [
            "init",
            "kernel/drivers/net/ethernet/nic.ko",
            "kernel/lib/crc.ko",
            "kernel/lib/phy-core.ko",
            "modules.alias",
            "modules.builtin",
            "modules.dep",
            "modules.softdep"
        ]
    );
    assert!(files["init"] == (0o755, inputs.read("agent")));
    let text = |name| String::from_utf8_lossy(&files[&format!("{folder}{name}")].1).into_owned();
    assert_says(&text("modules.alias"), "alias pci:v1* nic");
    assert!(text("kernel/lib/crc.ko").starts_with("\x7fELF"));
}

#[test]
fn packages_and_files_give_the_same_bytes() {
    let inputs = Inputs::new();
    inputs.assets(&from_files()).success();
    let first = inputs.served();
    fs::remove_dir_all(inputs.0.join("out")).unwrap();
    inputs.package("ipxe");
    inputs.package("kernel");
    inputs.assets(FROM_PACKAGES).success();
    assert!(inputs.served() == first);
}

#[test]
fn modules_are_compressed_again_only_when_they_change() {
    let inputs = Inputs::new();
    let compresses = || inputs.assets(&from_files()).stderr.contains("Compressing");
    assert!(compresses());
    inputs.compile(
        "agent",
        "-static -nostdlib",
        "void _start(void) { for (;;); }",
    );
    assert!(!compresses());
    assert!(inputs.initramfs()["init"].1 == inputs.read("agent"));
    inputs.module("drivers/ata/ahci", "");
    assert!(compresses());
    assert!(
        inputs
            .initramfs()
            .keys()
            .any(|name| name.ends_with("/ahci.ko"))
    );
}

#[test]
fn a_full_build_stands_in_for_a_missing_snp_build() {
    let inputs = Inputs::new();
    inputs.put("ipxe/ipxe-arm64.efi", &efi(0xaa64));
    inputs.assets(&from_files()).success();
    assert_eq!(inputs.served()["ipxe/snp-arm64.efi"], efi(0xaa64));
}

#[test]
fn the_operators_files_stay_and_an_earlier_binary_is_pointed_out() {
    let inputs = Inputs::new();
    inputs.put("out/ipxe/own.efi", b"mine");
    inputs.put("out/ipxe/ipxe.efi", b"earlier");
    let notes = inputs.assets(&from_files()).stderr;
    assert_says(&notes, "Keeping the earlier out/ipxe/ipxe.efi");
    assert_eq!(notes.matches("Keeping").count(), 1);
    assert_eq!(inputs.served()["ipxe/own.efi"], b"mine");
}

#[test]
fn an_arm64_agent_gets_its_own_folder_and_needs_its_own_kernel() {
    let inputs = Inputs::new();
    let mut agent = inputs.read("agent");
    // The ELF header's machine.
    agent[18] = 183;
    inputs.put("agent", &agent);
    let refusal = inputs.assets(&from_files()).failure();
    assert_says(&refusal, "is not a Linux kernel for arm64");

    let mut image = vec![0; 0x38];
    image.extend(format!("ARM\x64 Linux version %s\0Linux version {RELEASE} (b)").bytes());
    inputs.put(KERNEL, &image);
    inputs.assets(&from_files()).success();
    assert_eq!(inputs.read("out/agent/arm64/vmlinuz"), image);
    assert!(!inputs.0.join("out/agent/amd64").exists());
}

#[test]
fn a_signed_binary_is_served_as_it_is_and_the_loss_of_its_signature_is_pointed_out() {
    let inputs = Inputs::new();
    // The header's entry for the certificate table, and a table with one empty signature.
    let mut signed = efi(0x8664);
    signed.resize(0xe8, 0);
    signed.extend([0xf0, 8, 8, 0].into_iter().flat_map(u32::to_le_bytes));
    let warns = |program: &[u8]| {
        inputs.put("ipxe/snponly.efi", program);
        let notes = inputs.assets(&from_files()).stderr;
        assert_eq!(inputs.served()["ipxe/snp.efi"], program);
        notes.contains("snp.efi, which was signed")
    };
    assert!(!warns(&signed) && !warns(&signed));
    assert!(warns(&efi(0x8664)));
}

#[test]
fn a_bad_input_is_named_and_changes_nothing() {
    let inputs = Inputs::new();
    inputs.assets(&from_files()).success();
    let before = inputs.served();
    inputs.compile("dynamic", "", "int main(void) {}");
    let (uefi, module) = (
        "ipxe/snponly.efi",
        format!("{MODULES}/kernel/lib/crc.ko.xz"),
    );
    for (file, content, problem) in [
        ("agent", inputs.read("dynamic"), "is not statically linked"),
        ("agent", b"#!/bin/sh".into(), "is not a Linux program"),
        (KERNEL, b"<html>".into(), "is not a Linux kernel"),
        (KERNEL, kernel("../../escape"), "is not a Linux kernel"),
        (KERNEL, kernel("6.12.0"), "but the kernel is 6.12.0"),
        (&module, b"torn".into(), "crc.ko.xz"),
        (
            uefi,
            efi(0xaa64),
            "snponly.efi that is no program for UEFI on amd64",
        ),
        (uefi, Vec::new(), "no program for UEFI on amd64"),
        ("ipxe/undionly.kpxe", efi(0x8664), "no program for BIOS"),
    ] {
        let good = inputs.read(file);
        inputs.put(file, &content);
        let output = inputs.assets(&from_files());
        assert_eq!(output.status.code(), Some(1), "{problem}");
        assert_says(&output.stderr, problem);
        assert!(inputs.served() == before, "{problem}");
        inputs.put(file, &good);
    }
}

#[test]
fn a_wrong_path_or_package_is_named() {
    let inputs = Inputs::new();
    inputs.package("ipxe");
    // A link in a package must not lead to this machine's files.
    inputs.put("linked/README", b"");
    let link = inputs.0.join("linked/undionly.kpxe");
    symlink(inputs.0.join("ipxe/undionly.kpxe"), link).unwrap();
    inputs.package("linked");
    let (files, packages) = (from_files(), FROM_PACKAGES.to_owned());
    for (call, right, wrong, problem) in [
        (&files, "--agent agent", "--agent none", "cargo build"),
        (&files, "--ipxe ipxe", "--ipxe none", "cannot list none"),
        (
            &files,
            "--ipxe ipxe",
            "--ipxe kernel",
            "holds no iPXE binary",
        ),
        (&files, KERNEL, "none", "cannot read none"),
        (&files, MODULES, "ipxe", "holds no drivers"),
        (
            &files,
            MODULES,
            "kernel/lib/modules",
            "such as /lib/modules/6.1.0-9-amd64",
        ),
        (&packages, "kernel.deb", "ipxe.deb", "does not hold both"),
        (
            &packages,
            "kernel.deb",
            "agent",
            "not a Debian format archive",
        ),
        (&packages, "ipxe.deb", "linked.deb", "holds no iPXE binary"),
    ] {
        let output = inputs.assets(&call.replace(right, wrong));
        assert_says(&output.failure(), problem);
        assert!(inputs.served().is_empty());
    }
}

#[test]
fn sources_that_exclude_each_other_are_a_wrong_call() {
    let inputs = Inputs::new();
    for call in [
        "--kernel a",
        "--modules a",
        "--kernel-deb a --kernel-suite trixie",
        "--kernel-deb a --kernel b --modules c",
        "--ipxe a --ipxe-deb b",
        "--kernel-suite ../a",
    ] {
        assert_eq!(inputs.assets(call).status.code(), Some(2), "{call}");
    }
}

#[test]
fn a_mirror_that_is_down_or_unsigned_is_refused_with_the_alternatives() {
    let inputs = Inputs::new();
    inputs.put("mirror/dists/trixie/Release", b"Suite: trixie\n");
    let unsigned = format!("file://{}", inputs.0.join("mirror").display());
    let down = format!("http://me:secret@127.0.0.1:{}/debian", free_port());
    for (mirror, cause) in [(unsigned, "is not signed"), (down, "Failed to fetch")] {
        let error = (inputs.assets(&format!("--agent agent --mirror {mirror}"))).failure();
        assert_says(&error, cause);
        assert_says(&error, "--kernel-deb and --ipxe-deb");
        assert!(!error.contains("secret"), "{error}");
    }
}
