//! Remembers which classes' conditions on hardware each inventory meets. Every decision about a
//! Server asks that, and answering it takes longer than the rest of the decision.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use ironwake_api::Hardware;
use parking_lot::Mutex;

/// The positions of the classes whose conditions on hardware hold.
pub type Fitting = Arc<[usize]>;

/// By the inventory's address. While a `Weak` points there, the inventory is not changed in place
/// and the address is given to no other.
#[derive(Debug, Default)]
pub struct HardwareMemo(Mutex<HashMap<usize, (Weak<Hardware>, Fitting)>>);

impl HardwareMemo {
    pub fn get_or_find(&self, hardware: &Arc<Hardware>, find: impl FnOnce() -> Fitting) -> Fitting {
        let address = Arc::as_ptr(hardware).addr();
        if let Some((_, known)) = self.0.lock().get(&address) {
            return known.clone();
        }
        let (found, mut all) = (find(), self.0.lock());
        if all.len() == all.capacity() {
            all.retain(|_, (inventory, _)| inventory.strong_count() > 0);
            let live = all.len();
            all.reserve(live / 4);
        }
        all.insert(address, (Arc::downgrade(hardware), found.clone()));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_lasts_until_the_inventory_changes_and_no_longer_than_the_inventory() {
        let (memo, mut hardware) = (HardwareMemo::default(), Arc::<Hardware>::default());
        assert_eq!(*memo.get_or_find(&hardware, || [4].into()), [4]);
        assert_eq!(*memo.get_or_find(&hardware.clone(), || [5].into()), [4]);
        for number in 0..1000 {
            Arc::make_mut(&mut hardware).compute.processor_count += 1;
            assert_eq!(*memo.get_or_find(&hardware, || [number].into()), [number]);
        }
        assert!(memo.0.lock().len() < 8);
    }
}
