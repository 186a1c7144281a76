//! Stalls before a machine has asked what to boot: in its firmware, or in iPXE.

use jiff::SignedDuration;

use super::attempt::Attempt;
use super::{Reason, Stall};
use crate::history::{Entry, Step};

/// PXE firmware goes on asking for a lease for about this long.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// Firmware that gets what it needs asks once or twice.
const MANY_OFFERS: u32 = 4;
const PATIENCE_AFTER_MANY: SignedDuration = SignedDuration::from_secs(15);
/// TFTP waits for each block, and shares the link with every other machine.
const TRANSFER: SignedDuration = SignedDuration::from_mins(3);

/// The furthest step counts.
pub fn stall(attempt: &Attempt) -> Option<Stall> {
    in_ipxe(attempt)
        .or_else(|| at_loader(attempt))
        .or_else(|| at_offer(attempt))
        .or_else(|| unanswered(attempt))
}

fn in_ipxe(attempt: &Attempt) -> Option<Stall> {
    let entry = (attempt.all(&[Step::IpxeScriptSent, Step::IpxeOffered])).next()?;
    let fix = "check that it gets a lease and reaches the HTTP port at the address that it is \
               told (firewall, routes, --api-endpoint), and read its console";
    let words = ["started iPXE", "never asked what to boot", fix];
    Some(attempt.stall_at(entry, Reason::NoScriptRequest, Some(PATIENCE), words))
}

fn at_loader(attempt: &Attempt) -> Option<Stall> {
    let steps = [
        Step::LoaderSent,
        Step::LoaderAborted,
        Step::LoaderAsked,
        Step::LoaderMissing,
    ];
    let entry = steps.iter().find_map(|step| attempt.latest(&[*step]))?;
    let file = &entry.detail;
    let (reason, patience, reached, missing, fix) = match entry.step {
        Step::LoaderSent => (
            Reason::LoaderNotStarted,
            PATIENCE,
            format!("was sent {file}"),
            "iPXE never called",
            "turn Secure Boot off or sign the file; if its console shows iPXE, name a build that \
             drives its NIC in ipxeBinaries",
        ),
        Step::LoaderMissing => (
            Reason::WrongBootFile,
            PATIENCE,
            format!("asked for {file}"),
            "there is no such file",
            "correct or remove the boot file in the site's DHCP server, or add the file to ipxe/ \
             in the assets folder",
        ),
        step => (
            Reason::TransferAborted,
            match step {
                Step::LoaderAsked => TRANSFER,
                _ => PATIENCE,
            },
            format!("asked for {file}"),
            "never got all of it",
            "check the path's MTU, packet loss, and that a firewall lets the answers through",
        ),
    };
    Some(attempt.stall_at(entry, reason, Some(patience), [&reached, missing, fix]))
}

fn at_offer(attempt: &Attempt) -> Option<Stall> {
    let offer = (attempt.latest(&[Step::Offered])).or(attempt.latest(&[Step::Confirmed]))?;
    let lease = attempt.all(&[Step::Leased, Step::Confirmed]).next();
    let way = match offer.detail.starts_with("http") {
        true => "the firewall on the HTTP port, or that its firmware allows HTTP Boot without TLS",
        false => "the firewall on UDP 69 and 4011, or Secure Boot",
    };
    let fix = match lease {
        Some(_) => format!("check {way}, and that the site's DHCP server names no boot file"),
        None => format!("check that the site's DHCP server gives it an address, then {way}"),
    };
    let words = ["offered a boot", "never asked for the file", &fix];
    let mut stall = attempt.stall_at(offer, Reason::NoFileRequest, Some(PATIENCE), words);
    if stall.times >= MANY_OFFERS {
        stall.patience = Some(PATIENCE_AFTER_MANY);
    }
    // A lease that was slow to come is progress.
    stall.since = lease.map_or(stall.since, |lease| {
        attempt.repeats_of(lease).0.max(stall.since)
    });
    Some(stall)
}

fn unanswered(attempt: &Attempt) -> Option<Stall> {
    let entry = attempt.latest(&[
        Step::Denied,
        Step::Unsupported,
        Step::RaspberryPi,
        Step::NoLoader,
    ])?;
    let Entry { step, detail, .. } = entry;
    let (reason, missing, fix) = match step {
        Step::Denied => (
            Reason::MacDenied,
            "was ignored".to_owned(),
            "its MAC is left out by --allow-mac or --deny-mac; change those if it should netboot",
        ),
        Step::Unsupported => (
            Reason::UnsupportedArchitecture,
            format!("has DHCP architecture {detail}, which cannot boot"),
            "set its firmware to BIOS, or to 64-bit UEFI on amd64 or arm64",
        ),
        Step::RaspberryPi => (
            Reason::UnsupportedArchitecture,
            "is a Raspberry Pi's boot EEPROM, which cannot run iPXE".to_owned(),
            "put the Pi's UEFI firmware (EDK2) on its SD card, and set that to boot from the network",
        ),
        _ => (
            Reason::NoBootFiles,
            format!("needs ipxe/{detail}, which the assets folder lacks"),
            "run `ironwake assets` and restart",
        ),
    };
    Some(attempt.stall_at(entry, reason, None, ["asked to netboot", &missing, fix]))
}
