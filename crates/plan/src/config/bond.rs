//! Picks the members of a claim's bond from a server's inventory.

use ironwake_api::{BondSpec, Mac, NicSelector, Server};
use ironwake_talos::{Bond, Version};
use ironwake_text::list;
use ironwake_wire::Interface;

use super::RenderError;
use super::pattern::fits;

/// By these drivers a BMC offers the host a NIC that leads only to itself.
const USB_GADGETS: [&str; 3] = ["cdc_ether", "cdc_eem", "rndis_host"];

pub fn of(spec: &BondSpec, server: &Server, talos: Option<Version>) -> Result<Bond, RenderError> {
    let nics = &server.spec.hardware.network.interfaces;
    let picked = nics.iter().filter(|nic| picks(&spec.members, nic));
    let mut members =
        Vec::from_iter(picked.filter_map(|nic| Some(Mac::parse(&nic.mac)?.to_string())));
    // The order of the inventory follows the loading of drivers, and must not change the config.
    members.sort();
    members.dedup();
    if members.is_empty() {
        let describe = |nic: &Interface| {
            format!("{} {} {}", nic.name, nic.driver, nic.bus_path)
                .trim()
                .to_owned()
        };
        return Err(RenderError::Unfit {
            fault: "has no NIC that network.bond.members picks".to_owned(),
            cure: format!(
                "correct that, or netboot it for a new inventory; its NICs are [{}]",
                list(nics.iter().map(describe))
            ),
        });
    }
    Ok(Bond {
        mode: spec.mode.clone(),
        members,
        talos,
    })
}

fn picks(selector: &NicSelector, nic: &Interface) -> bool {
    let mac = Mac::parse(&selector.mac)
        .map_or_else(|| selector.mac.replace('-', ":"), |it| it.to_string());
    let tests = [
        (&selector.name, &nic.name),
        (&mac, &nic.mac),
        (&selector.driver, &nic.driver),
        (&selector.bus_path, &nic.bus_path),
    ];
    let is_unasked_gadget =
        selector.driver.is_empty() && USB_GADGETS.contains(&nic.driver.as_str());
    !is_unasked_gadget
        && tests
            .iter()
            .all(|(pattern, text)| pattern.is_empty() || fits(pattern, text))
}
