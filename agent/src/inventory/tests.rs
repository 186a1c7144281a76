use std::path::PathBuf;

use ironwake_wire::System;
use proptest::prelude::*;

use super::*;
use crate::testing::Root;

const GUESTS: [&str; 6] = [
    "arm-virt",
    "lenovo-m710q",
    "q35-bmcsim",
    "qemu-i440fx-6.2",
    "smbios-2.4",
    "vmware",
];

fn file(guest: &str, name: &str) -> Vec<u8> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/data/smbios");
    fs::read(folder.join(guest).join(name)).unwrap()
}

fn inventory(root: &Root) -> Hardware {
    take(root.path(), &net::Network::new(None, None))
}

fn inventory_of(guest: &str) -> Hardware {
    let root = Root::new();
    for name in ["DMI", "smbios_entry_point"] {
        let path = root.with_parent(&format!("sys/firmware/dmi/tables/{name}"));
        fs::write(path, file(guest, name)).unwrap();
    }
    inventory(&root)
}

/// What dmidecode prints for a field of the first section with this title.
fn dmidecode(guest: &str, title: &str, field: &str) -> String {
    let text = String::from_utf8(file(guest, "dmidecode.txt")).unwrap();
    let lines = text.lines().skip_while(|line| *line != title);
    let mut section = lines.take_while(|line| !line.is_empty());
    match section.find_map(|line| line.strip_prefix(&format!("\t{field}: "))) {
        None | Some("Not Specified" | "Unknown") => String::new(),
        Some("Not Settable") => "00000000-0000-0000-0000-000000000000".to_owned(),
        Some(value) => value.trim().to_owned(),
    }
}

#[test]
fn six_guests_read_as_dmidecode_reads_them() {
    let number = |value: u32, unit: &str| match value {
        0 => String::new(),
        _ => format!("{value}{unit}"),
    };
    for guest in GUESTS {
        let Hardware {
            system,
            board,
            compute,
            memory,
            chassis,
            bios,
            r#virtual,
            ..
        } = inventory_of(guest);
        let check = |title, fields: &[(&str, &str)]| {
            for (field, ours) in fields {
                assert_eq!(
                    *ours,
                    dmidecode(guest, title, field),
                    "{guest}: {title}: {field}"
                );
            }
        };
        check(
            "System Information",
            &[
                ("UUID", &system.uuid),
                ("Manufacturer", &system.manufacturer),
                ("Product Name", &system.product_name),
                ("Version", &system.version),
                ("Serial Number", &system.serial_number),
                ("SKU Number", &system.sku_number),
                ("Family", &system.family),
            ],
        );
        check(
            "Base Board Information",
            &[
                ("Manufacturer", &board.manufacturer),
                ("Product Name", &board.product_name),
                ("Version", &board.version),
                ("Serial Number", &board.serial_number),
            ],
        );
        check(
            "Chassis Information",
            &[
                ("Manufacturer", &chassis.manufacturer),
                ("Type", &chassis.r#type),
                ("Version", &chassis.version),
                ("Serial Number", &chassis.serial_number),
                ("Asset Tag", &chassis.asset_tag),
            ],
        );
        check(
            "BIOS Information",
            &[
                ("Vendor", &bios.vendor),
                ("Version", &bios.version),
                ("Release Date", &bios.release_date),
            ],
        );
        assert!(r#virtual, "{guest}");
        let cpu = &compute.processors[0];
        check(
            "Processor Information",
            &[
                ("Manufacturer", &cpu.manufacturer),
                ("Version", &cpu.product_name),
                ("Serial Number", &cpu.serial_number),
                ("Current Speed", &number(cpu.speed, " MHz")),
                ("Core Count", &number(cpu.core_count, "")),
                ("Thread Count", &number(cpu.thread_count, "")),
            ],
        );
        let module = &memory.modules[0];
        let size = match module.size % 1024 {
            0 => number(module.size / 1024, " GB"),
            _ => number(module.size, " MB"),
        };
        check(
            "Memory Device",
            &[
                ("Manufacturer", &module.manufacturer),
                ("Part Number", &module.product_name),
                ("Serial Number", &module.serial_number),
                ("Type", &module.r#type),
                ("Speed", &number(module.speed, " MT/s")),
                ("Size", &size),
            ],
        );
    }
    assert_eq!(inventory_of("lenovo-m710q").memory.total_size, "1 GB");
}

#[test]
fn a_table_cut_anywhere_gives_whole_values_or_none() {
    let strings = |s: System| [s.uuid, s.manufacturer, s.version, s.serial_number, s.family];
    for guest in GUESTS {
        let (entry, table) = (file(guest, "smbios_entry_point"), file(guest, "DMI"));
        let whole = strings(Smbios::parse(&entry, &table).system());
        for cut in 0..table.len() {
            let part = strings(Smbios::parse(&entry, &table[..cut]).system());
            for (part, whole) in part.iter().zip(&whole) {
                assert!(part.is_empty() || part == whole, "{guest} at {cut}: {part}");
            }
        }
        let most = Smbios::parse(&entry, &table[..table.len() - 20]);
        assert_eq!(strings(most.system()), whole);
    }
}

#[test]
fn without_smbios_the_kernel_gives_the_totals() {
    let root = Root::new();
    root.write(
        "proc",
        &["meminfo=MemTotal:       16303428 kB\nMemFree: 1 kB"],
    );
    for (cpu, siblings) in ["0,2", "1,3", "0,2", "1,3"].iter().enumerate() {
        let folder = format!("sys/bus/cpu/devices/cpu{cpu}/topology");
        root.write(&folder, &[&format!("thread_siblings_list={siblings}")]);
    }
    let Hardware {
        system,
        compute,
        memory,
        firmware,
        ..
    } = inventory(&root);
    assert_eq!(system, System::default());
    assert_eq!(
        (compute.total_core_count, compute.total_thread_count),
        (2, 4)
    );
    assert_eq!((&*memory.total_size, &*firmware), ("15 GB", "bios"));
}

#[test]
fn a_machine_is_physical_and_has_no_tpm_or_secure_boot_until_something_says_so() {
    let root = Root::new();
    let secure_boot = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
    let facts = |flags: &str, variable: u8| {
        root.write("proc", &[&format!("cpuinfo=flags\t\t: fpu {flags} lm")]);
        fs::write(root.with_parent(secure_boot), [6, 0, 0, 0, variable]).unwrap();
        let found = inventory(&root);
        (found.r#virtual, found.secure_boot, found.tpm.version)
    };
    assert_eq!(facts("vmx", 0), (false, false, String::new()));
    root.write("sys/class/tpm/tpm0", &["tpm_version_major=2"]);
    assert_eq!(facts("hypervisor", 1), (true, true, "2.0".to_owned()));
}

/// A structure of `length` bytes with no strings.
fn structure(kind: u8, length: u8, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; usize::from(length) + 2];
    bytes[..2].copy_from_slice(&[kind, length]);
    for (offset, value) in fields {
        bytes[*offset..][..value.len()].copy_from_slice(value);
    }
    bytes
}

#[test]
fn large_values_come_from_the_extended_fields_and_empty_slots_are_left_out() {
    let table = [
        structure(
            4,
            0x30,
            &[
                (0x18, &[0x41]),
                (0x23, &[192, 192, 0xff]),
                (0x2e, &[0x80, 1]),
            ],
        ),
        structure(4, 0x30, &[(0x23, &[8])]),
        structure(17, 0x28, &[(0x0c, &[0xff, 0x7f]), (0x1c, &[0, 0, 1, 0])]),
        structure(17, 0x28, &[(0x0c, &[0x00, 0xc0])]),
        structure(17, 0x28, &[]),
    ]
    .concat();
    let smbios = Smbios::parse(&[], &table);
    let processors = smbios.processors();
    let counts: Vec<_> = processors
        .iter()
        .map(|cpu| (cpu.core_count, cpu.thread_count))
        .collect();
    assert_eq!(counts, [(192, 384)]);
    let sizes: Vec<u32> = smbios
        .memory_modules()
        .iter()
        .map(|module| module.size)
        .collect();
    assert_eq!(sizes, [65536, 16]);
}

#[test]
fn a_gpu_is_told_from_a_bmcs_display_and_the_chipset_is_left_out() {
    let root = Root::new();
    for (address, files) in [
        (
            "00:00.0",
            ["class=0x060000", "vendor=0x8086", "device=0x2020"],
        ),
        (
            "03:00.0",
            ["class=0x030000", "vendor=0x1a03", "device=0x2000"],
        ),
        (
            "3b:00.0",
            ["class=0x030200", "vendor=0x10de", "device=0x1eb8"],
        ),
    ] {
        root.write(&format!("sys/bus/pci/devices/0000:{address}"), &files);
    }
    let hardware = inventory(&root);
    assert_eq!(hardware.pci_devices.len(), 2);
    let expected = serde_json::json!([{
        "address": "0000:3b:00.0", "class": "0302",
        "vendor": "NVIDIA", "vendorId": "10de", "deviceId": "1eb8",
    }]);
    assert_eq!(serde_json::to_value(hardware.gpus).unwrap(), expected);
}

#[test]
fn only_physical_interfaces_are_listed() {
    let root = Root::new();
    let nic = [
        "ifindex=2",
        "address=52:54:00:00:00:01",
        "mtu=1500",
        "flags=0x1003",
    ];
    root.write("sys/class/net/eth0", &nic);
    root.write("sys/class/net/eth0", &["device/vendor=0x8086"]);
    root.write("sys/class/net/eth0.7", &nic);
    let expected = serde_json::json!({"interfaceCount": 1, "interfaces": [{
        "index": 2, "name": "eth0", "flags": "up|broadcast|multicast",
        "mtu": 1500, "mac": "52:54:00:00:00:01",
    }]});
    assert_eq!(
        serde_json::to_value(inventory(&root).network).unwrap(),
        expected
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(127),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_table_gives_printable_text_and_a_whole_uuid(
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..40),
    ) {
        let mut table = file("lenovo-m710q", "DMI");
        for (place, byte) in damage {
            *place.get_mut(&mut table) = byte;
        }
        let smbios = Smbios::parse(&[], &table);
        let system = smbios.system();
        prop_assert!(matches!(system.uuid.len(), 0 | 36));
        let texts = (smbios.processors().into_iter().map(|cpu| cpu.product_name))
            .chain(smbios.memory_modules().into_iter().map(|module| module.product_name))
            .chain([system.family, smbios.board().version, smbios.chassis().asset_tag, smbios.bios().version]);
        prop_assert!(!texts.collect::<String>().contains(char::is_control));
    }
}
