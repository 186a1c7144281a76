//! Each place where a boot can stop. `simulation::scenarios::stalls` has those that need a Server.

use super::*;
use crate::history::Entry;
use crate::history::Step::*;

type Steps = &'static [(Step, &'static str)];

const KERNEL: &str = "agent/amd64/vmlinuz";
const INITRAMFS: &str = "agent/amd64/initramfs";
const HEALTHY: Steps = &[
    (Offered, "snp.efi"),
    (Leased, ""),
    (Confirmed, "snp.efi"),
    (LoaderSent, "snp.efi"),
    (IpxeOffered, "http://192.0.2.1:8081/boot.ipxe"),
    (IpxeScriptSent, "boot.ipxe"),
    (AgentScript, "to register this machine"),
    (KernelSent, KERNEL),
    (KernelSent, INITRAMFS),
    (Registered, ""),
];

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// The steps come ten seconds apart.
fn history(steps: &[(Step, &str)]) -> History {
    let entries = (0..).zip(steps).map(|(number, (step, detail))| Entry {
        step: *step,
        detail: (*detail).to_owned(),
        first: at(10 * number),
        last: at(10 * number),
        count: 1,
    });
    History {
        entries: entries.collect(),
        ..History::default()
    }
}

fn after(history: &History, seconds: i64) -> Option<Stall> {
    let now = history.entries.last().unwrap().last + SignedDuration::from_secs(seconds);
    of_stranger(history, now).stall().cloned()
}

#[test]
fn a_healthy_boot_has_no_diagnosis_at_any_step_and_each_step_has_one_if_it_stays_there() {
    use Reason::*;
    let reasons = (1..=HEALTHY.len()).map(|length| {
        let so_far = history(&HEALTHY[..length]);
        assert_eq!(after(&so_far, 30), None, "{length}");
        after(&so_far, 600).map(|stall| stall.reason)
    });
    let expected = [
        [Some(NoFileRequest); 3].as_slice(),
        &[Some(LoaderNotStarted)],
        &[Some(NoScriptRequest); 2],
        &[Some(NoAgent); 3],
        &[None],
    ];
    assert_eq!(Vec::from_iter(reasons), expected.concat());
}

#[test]
fn each_fault_is_named_with_its_fix() {
    const SCRIPT: (Step, &str) = (AgentScript, "");
    const TALOS: (Step, &str) = (EnvironmentScript, "default");
    let cases: [(Steps, Reason, &str); 16] = [
        (&[(Denied, "")], Reason::MacDenied, "--deny-mac"),
        (
            &[(Unsupported, "6")],
            Reason::UnsupportedArchitecture,
            "architecture 6",
        ),
        (
            &[(NoLoader, "snp.efi")],
            Reason::NoBootFiles,
            "ironwake assets",
        ),
        (
            &[(Offered, "snp.efi")],
            Reason::NoFileRequest,
            "gives it an address",
        ),
        (
            &[(Offered, "http://a/b"), (Leased, "")],
            Reason::NoFileRequest,
            "HTTP Boot",
        ),
        (
            &[(Offered, "a"), (LoaderMissing, "pxelinux.0")],
            Reason::WrongBootFile,
            "pxelinux.0",
        ),
        (&[(LoaderAsked, "snp.efi")], Reason::TransferAborted, "MTU"),
        (
            &[(LoaderAborted, "snp.efi")],
            Reason::TransferAborted,
            "MTU",
        ),
        (
            &[(LoaderSent, "shim.efi"), (LoaderMissing, "b")],
            Reason::LoaderNotStarted,
            "Secure Boot",
        ),
        (
            &[(NoAgentFiles, "arm64")],
            Reason::NoBootFiles,
            "no agent for arm64",
        ),
        (
            &[SCRIPT, (KernelMissing, INITRAMFS)],
            Reason::NoBootFiles,
            INITRAMFS,
        ),
        (
            &[SCRIPT, (KernelAborted, INITRAMFS), (KernelSent, KERNEL)],
            Reason::TransferAborted,
            INITRAMFS,
        ),
        (
            &[SCRIPT, (RegistrationRefused, "too many")],
            Reason::RegistrationRefused,
            "too many",
        ),
        (
            &[(WaitScript, "Environment a does not exist")],
            Reason::EnvironmentUnusable,
            "a does not",
        ),
        (
            &[TALOS, (KernelSent, "env/default/vmlinuz")],
            Reason::NoConfigFetch,
            "talos.config",
        ),
        (
            &[TALOS, (ConfigRefused, "no token")],
            Reason::ConfigRefused,
            "no token",
        ),
    ];
    for (steps, reason, words) in cases {
        let found = after(&history(steps), 1000).unwrap().diagnosis();
        assert!(
            found.reason == reason && found.message.contains(words),
            "{found:?}"
        );
    }
}

#[test]
fn what_is_only_slow_or_has_mended_itself_is_no_stall() {
    let cases: [(Steps, i64); 6] = [
        (
            &[(WaitScript, "Environment a is downloading vmlinuz: 3%")],
            3000,
        ),
        (&[(AgentScript, ""), (KernelAsked, INITRAMFS)], 600),
        (
            &[
                (AgentScript, ""),
                (KernelAborted, KERNEL),
                (KernelSent, KERNEL),
            ],
            100,
        ),
        (&[(Unsupported, "6"), (Offered, "undionly.kpxe")], 30),
        (
            &[(Offered, "snp.efi"), (DiskScript, "since it is held")],
            3000,
        ),
        // Somebody fetches a file from where a machine once was.
        (&[(Registered, ""), (KernelSent, KERNEL)], 3000),
    ];
    for (steps, seconds) in cases {
        assert_eq!(after(&history(steps), seconds), None, "{steps:?}");
    }
}

#[test]
fn the_sentence_counts_the_tries_and_the_condition_does_not() {
    let mut steps = vec![(Offered, "snp.efi"); 4];
    steps.push((Leased, ""));
    let stall = after(&history(&steps), 15).unwrap();
    let rest = "and never asked for the file: check the firewall on UDP 69 and 4011, or Secure \
                Boot, and that the site's DHCP server names no boot file";
    assert_eq!(
        stall.diagnosis().message,
        format!("offered a boot 4 times {rest}")
    );
    assert_eq!(stall.condition().message, format!("offered a boot {rest}"));
    assert_eq!(
        Diagnosis::among([&stall.condition()]).unwrap().reason,
        stall.reason
    );
}

#[test]
fn a_machine_that_starts_over_and_over_keeps_one_condition() {
    for reached in [4, 6, 9] {
        let steps = HEALTHY[..reached].repeat(12);
        let conditions: Vec<_> = (8 * reached..steps.len())
            .map(|length| after(&history(&steps[..length]), 0).unwrap().condition())
            .collect();
        assert!(
            conditions.iter().all(|one| *one == conditions[0]),
            "{conditions:#?}"
        );
    }
}

#[test]
fn an_old_stall_is_not_held_against_a_new_boot() {
    let mut seen = history(&[(LoaderSent, "snp.efi"), (Offered, "snp.efi")]);
    (seen.entries[1].first, seen.entries[1].last) = (at(7200), at(7200));
    assert_eq!(after(&seen, 5), None);
}

#[test]
fn repeats_from_a_boot_that_succeeded_do_not_count() {
    let mut seen = history(&[(Registered, ""), (Offered, "snp.efi")]);
    (seen.entries[1].first, seen.entries[1].count) = (at(-300), 9);
    assert_eq!(after(&seen, 30), None);
}

#[test]
fn a_replica_that_machines_are_not_sent_to_waits_for_the_others() {
    let mut seen = history(&HEALTHY[..3]);
    seen.is_partial = true;
    assert_eq!(after(&seen, 300), None);
    assert!(
        after(&seen, 600)
            .unwrap()
            .fix
            .contains("may have seen more")
    );
}

#[test]
fn the_manual_has_every_reason() {
    let page = include_str!("../../../../docs/troubleshooting.md");
    for reason in Reason::ALL {
        assert!(page.contains(&format!("`{reason}`")), "{reason}");
    }
}
