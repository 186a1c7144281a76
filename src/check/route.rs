//! How a server could come by a config.

use ironwake_api::Key;
use ironwake_plan::config::BaseOrigin;

use crate::explain::sources::Base;

/// One way for a server to get a config.
pub struct Route<'a> {
    pub selected: Option<&'a str>,
    pub base: Option<&'a Base>,
    pub origin: BaseOrigin,
    pub claim: Option<Key>,
}
