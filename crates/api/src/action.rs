//! What an operator asks of a Server through an annotation.

use std::fmt;

use super::Server;

/// Holds `ACTION:CYCLE`.
pub const ACTION_ANNOTATION: &str = "ironwake.dev/action";
/// The last power command from the dashboard, and what came of it.
pub const POWER_COMMAND_ANNOTATION: &str = "ironwake.dev/power-command";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Wipe,
    Release,
    Reprovision,
    Adopt,
    Unprotect,
}

impl Action {
    const ALL: [Self; 5] = [
        Self::Wipe,
        Self::Release,
        Self::Reprovision,
        Self::Adopt,
        Self::Unprotect,
    ];

    pub fn destroys(self) -> bool {
        matches!(self, Self::Wipe | Self::Release | Self::Reprovision)
    }

    /// The annotation's value that asks for this.
    pub fn request(self, cycle: u64) -> String {
        format!("{self}:{cycle}")
    }

    /// What the Server's annotation asks for, or why it is to be ignored.
    pub fn requested(server: &Server, cycle: u64) -> Option<Result<Self, String>> {
        let text = server.metadata.annotation(ACTION_ANNOTATION)?;
        let text = text.trim();
        let current = Self::ALL
            .into_iter()
            .find(|action| action.request(cycle) == text);
        Some(current.ok_or_else(|| {
            format!(
                "ignored the request {text:?}: it must be ACTION:{cycle}, where ACTION is one of {}",
                ironwake_text::list(Self::ALL)
            )
        }))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}
