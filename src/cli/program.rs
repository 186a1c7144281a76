//! The two names that the program runs under.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Ironwake,
    /// `kubectl ironwake`, whose store is always kubectl's cluster.
    KubectlPlugin,
}

impl Program {
    /// kubectl runs a plugin by the path at which it found it, without following a link.
    pub fn current() -> Self {
        let path = std::env::args_os().next().unwrap_or_default();
        match Path::new(&path).file_name() {
            Some(name) if name == "kubectl-ironwake" => Self::KubectlPlugin,
            _ => Self::Ironwake,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ironwake => "ironwake",
            Self::KubectlPlugin => "kubectl ironwake",
        }
    }

    /// Writes the commands that a text quotes as this user would type them. `serve` and `assets`
    /// keep their name, since they are run on the boot server.
    pub fn respell(self, text: &str) -> String {
        let mut pieces = text.split("`ironwake ");
        let mut respelt = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let is_for_host = piece.starts_with("serve") || piece.starts_with("assets");
            let program = if is_for_host { Self::Ironwake } else { self };
            respelt += &format!("`{} {piece}", program.name());
        }
        respelt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_respells_what_its_user_would_type() {
        let hint = "start `ironwake serve`, then see `ironwake get servers` in ironwake-data";
        assert_eq!(Program::Ironwake.respell(hint), hint);
        assert_eq!(
            Program::KubectlPlugin.respell(hint),
            "start `ironwake serve`, then see `kubectl ironwake get servers` in ironwake-data"
        );
    }
}
