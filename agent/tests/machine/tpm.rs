//! The proof of a TPM, from swtpm.

use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use ironwake_agent::tpm;
use ironwake_lab::{Process, Scratch, tool, wait_until};
use ironwake_wire::TpmProof;

/// Powers on the TPM whose state is in `folder`, and has it sign.
fn prove(folder: &Scratch, token: &str) -> TpmProof {
    let socket = folder.join(token);
    let mut swtpm = Command::new(tool("swtpm"));
    swtpm
        .args(["socket", "--tpm2", "--flags=not-need-init,startup-clear"])
        .arg(format!("--tpmstate=dir={}", folder.path().display()))
        .arg(format!("--server=type=unixio,path={}", socket.display()));
    let _swtpm = Process::spawn("swtpm", &swtpm, folder.join("log"));
    let connect = || UnixStream::connect(&socket);
    let stream = wait_until("the TPM listens", Duration::from_secs(120), connect);
    tpm::sign(stream, token).unwrap()
}

#[test]
fn a_tpm_has_one_key_at_every_boot_and_its_proof_holds_for_one_token() {
    let (own, other) = (Scratch::new("tpm"), Scratch::new("tpm"));
    let first = prove(&own, "first");
    let key = first.verified_key("first").unwrap();
    assert_eq!(first.verified_key("second"), None);
    assert_eq!(prove(&own, "second").verified_key("second").unwrap(), key);
    assert_ne!(prove(&other, "third").verified_key("third").unwrap(), key);
}
