//! Certificates for BMCs, each as `NAME.pem` and `NAME.key`.

use std::fs;
use std::process::Command;

use ironwake_lab::{Scratch, run, tool};
use serde_json::{Value, json};

/// `ca` and `other` are self-signed, and for no address. `bmc` is from `ca`, for 127.0.0.1.
pub struct Certificates {
    pub folder: Scratch,
}

impl Certificates {
    /// `key` is what follows `openssl req -newkey`.
    pub fn new(key: &str) -> Self {
        let folder = Scratch::new("certificates");
        let issued = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
                      -addext basicConstraints=CA:false";
        for (name, options) in [("ca", ""), ("other", ""), ("bmc", issued)] {
            let arguments = format!(
                "req -x509 -newkey {key} -nodes -subj /CN={name} -keyout {name}.key \
                 -out {name}.pem {options}"
            );
            let mut openssl = Command::new(tool("openssl"));
            run(openssl
                .args(arguments.split_whitespace())
                .current_dir(folder.path()))
            .success();
        }
        Self { folder }
    }

    /// The part of `spec.redfish` that trusts this one.
    pub fn trust(&self, name: &str) -> Value {
        json!({"caBundle": fs::read_to_string(self.folder.join(format!("{name}.pem"))).unwrap()})
    }
}
