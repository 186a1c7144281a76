//! A node's role, as its binding records it.

use ironwake_talos::Config;

pub const CONTROL_PLANE: &str = "controlplane";

pub fn role(config: &Config) -> &'static str {
    match config.is_control_plane() {
        true => CONTROL_PLANE,
        false => "worker",
    }
}
