//! Whether a node is the machine that is meant. The reasons are those of [`ironwake_plan::identity`].

use std::collections::BTreeSet;

use ironwake_api::{Mac, Uuid};
use ironwake_plan::identity::plausible;

use super::messages::LinkStatus;

/// What a node says of its hardware.
pub struct Marks {
    pub uuid: Option<Uuid>,
    nics: usize,
    /// Both the current and the permanent ones, since a bond or a config can change a NIC's MAC.
    pub macs: Vec<Mac>,
}

impl Marks {
    pub fn new(uuid: &str, links: &[LinkStatus]) -> Self {
        let mac = |bytes: &[u8]| bytes.try_into().ok().filter(|it| *it != [0; 6]).map(Mac);
        let is_nic =
            |link: &&LinkStatus| link.kind.is_empty() && mac(&link.hardware_addr).is_some();
        let nics = Vec::from_iter(links.iter().filter(is_nic));
        let both = |link: &&LinkStatus| [mac(&link.hardware_addr), mac(&link.permanent_addr)];
        Self {
            uuid: plausible(uuid),
            nics: nics.len(),
            macs: nics.iter().flat_map(both).flatten().collect(),
        }
    }

    /// The error says why the node is not proved to be the machine.
    pub fn check(&self, uuid: Option<Uuid>, macs: &[Mac]) -> Result<(), String> {
        let known = BTreeSet::from_iter(macs);
        let shared = known.iter().filter(|mac| self.macs.contains(mac)).count();
        let expected = uuid.and_then(|uuid| plausible(&uuid.to_string()));
        match self.uuid.zip(expected) {
            Some((uuid, expected)) if uuid != expected && uuid != expected.swapped() => {
                Err(format!("its UUID is {uuid}"))
            }
            // Clones share a UUID.
            Some(_) if shared > 0 || known.is_empty() => Ok(()),
            // Some makers give every BMC's virtual NIC one MAC.
            None if 2 * shared > self.nics.min(known.len()) => Ok(()),
            None if known.is_empty() => Err("there is no UUID or MAC to compare".to_owned()),
            _ => Err("it has other MACs".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "7d3a5c10-42be-4f09-a1c4-5e6f70819203";
    const SWAPPED: &str = "105c3a7d-be42-094f-a1c4-5e6f70819203";
    const OTHER: &str = "7d3a5c10-42be-4f09-a1c4-5e6f70819204";
    const PLACEHOLDER: &str = "03000200-0400-0500-0006-000700080009";

    fn link(kind: &str, current: u8, permanent: u8) -> LinkStatus {
        LinkStatus {
            hardware_addr: vec![current; 6],
            kind: kind.to_owned(),
            permanent_addr: vec![permanent; 6],
        }
    }

    fn fits(marks: &Marks, uuid: &str, macs: &[u8]) -> bool {
        let macs = Vec::from_iter(macs.iter().map(|byte| Mac([*byte; 6])));
        marks.check(Uuid::parse(uuid), &macs).is_ok()
    }

    #[test]
    fn a_uuid_proves_a_machine_unless_its_macs_are_those_of_a_clone() {
        let marks = Marks::new(UUID, &[link("", 1, 1), link("", 2, 2)]);
        assert!(fits(&marks, UUID, &[]));
        assert!(fits(&marks, SWAPPED, &[1, 7, 8]));
        assert!(!fits(&marks, UUID, &[7]));
        assert!(!fits(&marks, OTHER, &[1, 2]));
    }

    #[test]
    fn without_a_uuid_most_nics_must_agree() {
        for (said, expected) in [("", UUID), (UUID, ""), (PLACEHOLDER, PLACEHOLDER)] {
            let marks = Marks::new(said, &[link("", 1, 1), link("", 2, 2)]);
            assert!(fits(&marks, expected, &[1]));
            assert!(fits(&marks, expected, &[1, 2, 3]));
            assert!(!fits(&marks, expected, &[2, 3]));
            assert!(!fits(&marks, expected, &[]));
        }
    }

    #[test]
    fn a_nic_in_a_bond_counts_and_a_virtual_link_does_not() {
        let links = [link("", 0, 0), link("", 9, 1), link("veth", 2, 0)];
        let marks = Marks::new("", &links);
        assert!(fits(&marks, "", &[1, 3]));
        assert!(!fits(&marks, "", &[2]));
    }
}
