//! What the agent found in a machine, disks aside.

use ironwake_api::{Hardware, is_default};
use ironwake_text::{count, list};
use maud::{Markup, html};

use crate::ui::parts::{clean, fact, joined, section};

/// A host with many virtual functions or containers would push all else off the page.
const SHOWN: usize = 32;

pub fn card(hardware: &Hardware) -> Markup {
    let Hardware {
        system,
        compute,
        memory,
        board,
        bios,
        ..
    } = hardware;
    let flag = |is_set: bool, text: &'static str| if is_set { text } else { "" };
    let counted = |number: u32, noun| match number {
        0 => String::new(),
        _ => count(number as usize, noun),
    };
    let mut processors = Vec::from_iter(compute.processors.iter().map(|it| &it.product_name));
    processors.dedup();
    let cores = joined([
        counted(compute.processor_count, "socket"),
        counted(compute.total_core_count, "core"),
        counted(compute.total_thread_count, "thread"),
    ]);
    let firmware = joined([
        &hardware.firmware.to_uppercase(),
        flag(hardware.secure_boot, "Secure Boot"),
        &bios.vendor,
        &bios.version,
    ]);
    let gpus =
        (hardware.gpus.iter()).map(|it| format!("{} {}:{}", it.vendor, it.vendor_id, it.device_id));
    let body = html! {
        @if is_default(hardware) {
            p.note.muted { "The agent has not run on this machine." }
        } @else {
            dl.facts {
                (fact("System", &joined([&system.manufacturer, &system.product_name, &system.version])))
                (fact("Serial", &system.serial_number))
                (fact("Asset tag", &hardware.chassis.asset_tag))
                (fact("Board", &joined([&board.manufacturer, &board.product_name])))
                (fact("Platform", &joined([&*hardware.architecture, flag(hardware.r#virtual, "virtual")])))
                (fact("Firmware", &firmware))
                (fact("TPM", &hardware.tpm.version))
                (fact("Processor", &list(processors)))
                (fact("Cores", &cores))
                (fact("Memory", &joined([&memory.total_size, &counted(memory.module_count, "module")])))
                (fact("GPUs", &list(gpus)))
                @for nic in hardware.network.interfaces.iter().take(SHOWN) {
                    div {
                        dt { (clean(&nic.name)) }
                        dd.mono { (clean(&nic.mac)) small { (clean(&list(&nic.addresses))) } }
                    }
                }
            }
        }
    };
    section("hardware", "Hardware", "", body)
}
