//! The VM that a pool makes: what Proxmox is asked for, and the Server that it will become.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{
    Disk, Hardware, OwnedVm, OwnerMarker, POOL_LABEL, PoolSpec, Processor, ProxmoxPool,
    RECORD_ANNOTATION, RECORD_VERSION, Record, Sensitive, Server, State, VmConfig, VmFirmware,
};
use ironwake_wire::{Interface, MemoryModule};

use super::placement::{REGION_LABEL, ZONE_LABEL};
use crate::{Host, World, digest, labels};

/// Changes with the VM's hardware. It is stored in markers, so the recipe must stay as it is.
pub fn fingerprint(spec: &PoolSpec) -> String {
    let disks = spec.disks.iter().enumerate().map(|(position, disk)| {
        serde_json::json!([
            disk.storage,
            disk.bytes(),
            disk.serial_at(position),
            disk.ssd
        ])
    });
    let hardware = serde_json::json!([
        [spec.cores, spec.memory_mib(), spec.vlan],
        [&spec.cpu_type, &spec.bridge],
        [
            spec.firmware == VmFirmware::Ovmf,
            spec.tpm,
            spec.guest_agent
        ],
        Vec::from_iter(disks),
    ]);
    digest::short(hardware.to_string(), 6)
}

/// The name of a VM that has no hostname. Proxmox wants a DNS name.
pub fn vm_name(pool: &ProxmoxPool, id: u32) -> String {
    let stem: String = pool.name().replace('.', "-").chars().take(50).collect();
    format!("{stem}-{id}")
}

/// The parameters of the creation. Tags follow in a call of their own, since a token that has
/// rights on a resource pool alone may not give them here.
pub fn parameters(pool: &ProxmoxPool, entry: &OwnedVm, secret: &Sensitive) -> VmConfig {
    let spec = &pool.spec;
    let marker = OwnerMarker {
        pool: pool.name().to_owned(),
        pool_id: pool.id().unwrap_or_default(),
        uuid: entry.uuid,
        id: entry.id,
        disks: spec.disks.len(),
        template: fingerprint(spec),
        has_registered: false,
        term: pool.term().0,
    };
    let notes = "Ironwake made this VM, and destroys it once it is released. To keep it, delete \
                 the line below.";
    let vlan = spec
        .vlan
        .map(|tag| format!(",tag={tag}"))
        .unwrap_or_default();
    let slots = Vec::from_iter((0..spec.disks.len()).map(|position| format!("scsi{position}")));
    let mut vm = VmConfig::from_iter([
        ("vmid", entry.id.to_string()),
        ("name", vm_name(pool, entry.id)),
        ("description", marker.written_into(notes)),
        (
            "smbios1",
            format!("uuid={},serial={}", entry.uuid, secret.expose()),
        ),
        ("ostype", "l26".to_owned()),
        ("onboot", "1".to_owned()),
        ("cores", spec.cores.to_string()),
        ("cpu", spec.cpu_type.clone()),
        ("memory", spec.memory_mib().to_string()),
        ("scsihw", "virtio-scsi-single".to_owned()),
        ("net0", format!("virtio,bridge={}{vlan}", spec.bridge)),
        // Any of the disks may become the install disk, and only those that are listed can boot.
        ("boot", format!("order=net0;{}", slots.join(";"))),
    ]);
    let mut set = |name: &str, value: &str| vm.0.insert(name.to_owned(), value.to_owned());
    for ((position, disk), slot) in spec.disks.iter().enumerate().zip(&slots) {
        let (size, serial) = (disk.bytes() >> 30, disk.serial_at(position));
        let ssd = if disk.ssd { ",ssd=1" } else { "" };
        set(
            slot,
            &format!(
                "{}:{size},serial={serial},discard=on,iothread=1{ssd}",
                disk.storage
            ),
        );
    }
    let storage = spec.disks.first().map_or("", |disk| &disk.storage);
    if spec.firmware == VmFirmware::Ovmf {
        set("bios", "ovmf");
        set("machine", "q35");
        set(
            "efidisk0",
            &format!("{storage}:1,efitype=4m,pre-enrolled-keys=0"),
        );
        set("rng0", "source=/dev/urandom");
    }
    if spec.tpm {
        set("tpmstate0", &format!("{storage}:1,version=v2.0"));
    }
    if spec.guest_agent {
        set("agent", "1");
    }
    if !spec.resource_pool.is_empty() {
        set("pool", &spec.resource_pool);
    }
    vm
}

/// The labels that a pool gives its Servers.
pub fn labels_of(pool: &ProxmoxPool) -> BTreeMap<String, String> {
    let mut labels = pool.spec.labels.clone();
    labels.retain(|key, _| ![REGION_LABEL, ZONE_LABEL].contains(&key.as_str()));
    labels.insert(POOL_LABEL.to_owned(), pool.name().to_owned());
    labels
}

/// A new VM as it will be once it has been wiped, as far as the template tells. `number` sets it
/// apart from other predictions.
pub fn predict(world: World, pool: &ProxmoxPool, region: &str, number: u32) -> Host {
    let mut server = Server::default();
    server.spec.accepted = true;
    let mut hardware = hardware(&pool.spec);
    let meta = &mut server.metadata;
    meta.name = format!("00000000-0000-4000-8000-{number:012x}");
    hardware.system.uuid.clone_from(&meta.name);
    let all = &mut meta.labels;
    labels::update(all, &hardware);
    all.extend(labels_of(pool));
    all.insert(REGION_LABEL.to_owned(), region.to_owned());
    if let [node] = pool.spec.nodes.as_slice() {
        all.insert(ZONE_LABEL.to_owned(), node.clone());
    }
    server.spec.hardware = hardware.into();
    let record = Record {
        version: RECORD_VERSION,
        state: State::Available {
            needs_inventory: false,
        },
        wipes: 1,
        agent: Some(Default::default()),
        ..Record::default()
    };
    let mut with_record = |record: &Record| {
        let text = serde_json::json!(record).to_string();
        (server.metadata.annotations).insert(RECORD_ANNOTATION.to_owned(), text);
        Host::of(world, &Arc::new(server.clone()))
    };
    // Settling adds what the classes say, and the allocator takes only a machine that has stored it.
    let settled = with_record(&record).record().clone();
    with_record(&settled)
}

fn hardware(spec: &PoolSpec) -> Hardware {
    let (firmware, product) = match spec.firmware {
        VmFirmware::Bios => ("bios", "Standard PC (i440FX + PIIX, 1996)"),
        VmFirmware::Ovmf => ("uefi", "Standard PC (Q35 + ICH9, 2009)"),
    };
    let mut hardware = Hardware {
        architecture: "amd64".to_owned(),
        firmware: firmware.to_owned(),
        r#virtual: true,
        ..Hardware::default()
    };
    let Hardware {
        system,
        chassis,
        compute,
        memory,
        storage,
        network,
        tpm,
        ..
    } = &mut hardware;
    (system.manufacturer, system.product_name) = ("QEMU".to_owned(), product.to_owned());
    (chassis.manufacturer, chassis.r#type) = ("QEMU".to_owned(), "Other".to_owned());
    (compute.total_core_count, compute.total_thread_count) = (spec.cores, spec.cores);
    compute.processor_count = 1;
    compute.processors.push(Processor {
        manufacturer: "QEMU".to_owned(),
        core_count: spec.cores,
        thread_count: spec.cores,
        ..Processor::default()
    });
    memory.total_size = format!("{} GB", spec.memory_mib() >> 10);
    // QEMU shows the memory as modules of 16 GiB.
    let starts = (0..spec.memory_mib()).step_by(16 << 10);
    memory
        .modules
        .extend(
            starts.take(64).map(|start| MemoryModule {
                manufacturer: "QEMU".to_owned(),
                size: u32::try_from(spec.memory_mib() - start)
                    .map_or(16 << 10, |rest| rest.min(16 << 10)),
                ..MemoryModule::default()
            }),
        );
    memory.module_count = memory.modules.len().try_into().unwrap_or(0);
    for ((position, disk), letter) in spec.disks.iter().enumerate().zip('a'..='z') {
        storage.device_count += 1;
        storage.devices.push(Disk {
            device_name: format!("/dev/sd{letter}"),
            r#type: if disk.ssd { "SSD" } else { "HDD" }.to_owned(),
            size: disk.bytes(),
            product_name: "QEMU HARDDISK".to_owned(),
            serial_number: disk.serial_at(position),
            transport: "virtio".to_owned(),
            bus_path: bus_path(spec.firmware, position),
            ..Disk::default()
        });
    }
    let total: u64 = storage.devices.iter().map(|disk| disk.size >> 30).sum();
    storage.total_size = format!("{total} GB");
    network.interface_count = 1;
    network.interfaces.push(Interface {
        mac: "bc:24:11:00:00:00".to_owned(),
        ..Interface::default()
    });
    if spec.tpm {
        tpm.version = "2.0".to_owned();
    }
    hardware
}

/// Each disk has a controller of its own, behind one bridge.
fn bus_path(firmware: VmFirmware, position: usize) -> String {
    let (bridge, bus) = match firmware {
        VmFirmware::Bios => ("0000:00:05.0", 1),
        VmFirmware::Ovmf => ("0000:00:1e.0/0000:05:04.0", 9),
    };
    format!(
        "/pci0000:00/{bridge}/0000:{bus:02x}:{:02x}.0/virtio{position}/host{position}/\
         target{position}:0:0/{position}:0:0:{position}",
        position + 1
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_q35_the_disks_bridge_is_in_slot_4_of_the_dmi_bridge() {
        let path = bus_path(VmFirmware::Ovmf, 0);
        assert!(
            path.starts_with("/pci0000:00/0000:00:1e.0/0000:05:04.0/0000:09:01.0/"),
            "{path}"
        );
    }
}
