//! What a leader must heed when other replicas run beside it.

use ironwake_store::election::Term;

use crate::cache::PresenceSync;

#[derive(Clone)]
pub struct Leadership {
    /// Work that is confined to it ends when another replica may lead.
    pub term: Term,
    /// Brings what the other replicas have heard from machines.
    pub presence_sync: PresenceSync,
}
