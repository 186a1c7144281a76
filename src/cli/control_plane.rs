//! Warns before a control-plane node is wiped.

use ironwake_plan::Host;
use ironwake_store::Store;
use ironwake_text::{count, one_line};

use super::output::note;
use crate::ops::control_plane::warnings;

/// Says which of these are control-plane nodes. Gives the words to add to the question.
pub async fn warn(store: &dyn Store, hosts: &[&Host]) -> String {
    let warnings = warnings(store, hosts).await;
    for warning in &warnings {
        note(&format!("warning: {}", one_line(warning)));
    }
    match (warnings.len(), hosts.len()) {
        (0, _) => String::new(),
        (_, 1) => ", a control-plane node".to_owned(),
        (found, _) => format!(", including {}", count(found, "control-plane node")),
    }
}
