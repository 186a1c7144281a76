//! Has a Talos whose config is embedded ask here before it reads that config.
//!
//! Talos can be told to get an OAuth token (RFC 8628) for its config, and does so even for a file. The
//! token is worth nothing. The request is what counts: it shows that the kexec worked, it is on record
//! before the install begins, and it can be refused if the config has changed since.

use serde_json::{Value, json};

pub const ARGS: &str = "talos.config.oauth.";
pub const DEVICE_PATH: &str = "/install/device";
pub const TOKEN_PATH: &str = "/install/token";

pub fn args(base: &str, token: &str) -> [String; 3] {
    [
        format!("{ARGS}client_id=ironwake"),
        format!("{ARGS}device_auth_url={base}{DEVICE_PATH}?token={token}"),
        format!("{ARGS}token_url={base}{TOKEN_PATH}"),
    ]
}

/// Talos shows the last two on its console, as what a person should visit and type.
pub fn authorization() -> Value {
    json!({
        "device_code": "none",
        "interval": 1,
        "verification_uri": "nothing: Ironwake answers by itself",
        "user_code": "none",
    })
}

pub fn access_token() -> Value {
    json!({"access_token": "none", "token_type": "Bearer"})
}
