//! The table of every change of a machine's phase.

use ironwake_api::Phase::{self, *};

/// Why a machine enters a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Accept,
    Withdraw,
    Order,
    WipeFails,
    WipeResumes,
    Wiped,
    Inventory,
    Allocate,
    Evidence,
    InstallFails,
    InstallResumes,
    Adopt,
    DiskInUse,
    OrderLapses,
    ClaimGone,
    ClaimReturns,
}

struct Row {
    transition: Transition,
    from: &'static [Phase],
    to: &'static [Phase],
    #[cfg_attr(not(test), expect(dead_code, reason = "it is for the manual"))]
    when: &'static str,
}

const ANY: &[Phase] = &Phase::ALL;

const fn row(
    transition: Transition,
    (from, to): (&'static [Phase], &'static [Phase]),
    when: &'static str,
) -> Row {
    Row {
        transition,
        from,
        to,
        when,
    }
}

/// A wipe that has failed shows as `Failed`, and keeps its order.
const TABLE: [Row; 16] = [
    row(
        Transition::Accept,
        (&[Discovered], &[Wiping]),
        "It is accepted, and the agent finds no Talos",
    ),
    row(
        Transition::Withdraw,
        (&[Wiping, Available, Failed], &[Discovered]),
        "It has no claim, and is no longer accepted",
    ),
    row(
        Transition::Order,
        (ANY, &[Wiping]),
        "Its claim releases it, or an operator asks for `wipe`, `release` or `reprovision`",
    ),
    row(
        Transition::WipeFails,
        (&[Wiping, Failed], &[Failed]),
        "The agent could not wipe a disk, or one is missing",
    ),
    row(
        Transition::WipeResumes,
        (&[Wiping, Failed], &[Wiping, Failed]),
        "The agent boots again in the middle of a wipe",
    ),
    row(
        Transition::Wiped,
        (&[Wiping, Failed], &[Available, Provisioning]),
        "The wipe is done. A server that has a claim is installed again",
    ),
    row(
        Transition::Inventory,
        (&[Available], &[Available]),
        "The agent is to list its disks again, or has done so",
    ),
    row(
        Transition::Allocate,
        (&[Available], &[Provisioning]),
        "A claim binds it",
    ),
    row(
        Transition::Evidence,
        (&[Provisioning, Provisioned, Failed], &[Provisioned]),
        "Talos reports or answers, or the look finds it",
    ),
    row(
        Transition::InstallFails,
        (&[Provisioning, Provisioned, Failed], &[Failed]),
        "Talos reports a failure, three attempts leave no Talos, or its disk is found blank",
    ),
    row(
        Transition::InstallResumes,
        (&[Provisioning, Failed], &[Provisioning]),
        "An attempt has ended with no evidence, or the config is corrected",
    ),
    row(
        Transition::Adopt,
        (ANY, &[Provisioned]),
        "An operator asks for `adopt`, or it gets a binding and is not known to be clean",
    ),
    row(
        Transition::DiskInUse,
        (ANY, &[Held]),
        "The look finds an install or data that nobody has given up",
    ),
    row(
        Transition::OrderLapses,
        (&[Wiping, Failed], &[Held]),
        "Its order has expired, or may come from an old copy of the store",
    ),
    row(
        Transition::ClaimGone,
        (ANY, &[Held]),
        "Its claim or binding is gone, and nobody has asked for a wipe",
    ),
    row(
        Transition::ClaimReturns,
        (
            &[Held],
            &[
                Discovered,
                Available,
                Provisioning,
                Provisioned,
                Held,
                Failed,
            ],
        ),
        "What was gone is back, and it goes on where it was",
    ),
];

impl Transition {
    pub fn leads(self, from: Phase, to: Phase) -> bool {
        TABLE
            .iter()
            .any(|row| row.transition == self && row.from.contains(&from) && row.to.contains(&to))
    }
}

#[cfg(test)]
mod tests {
    use ironwake_text::list;

    use super::*;

    const MANUAL: &str = include_str!("../../../../docs/lifecycle.md");

    #[test]
    fn the_manual_has_this_table() {
        let names = |phases: &[Phase]| match phases == ANY {
            true => "Any".to_owned(),
            false => list(phases.iter().map(|phase| format!("`{phase}`"))),
        };
        let mut table = "| Transition | From | To | When |\n|---|---|---|---|\n".to_owned();
        for Row {
            transition,
            from,
            to,
            when,
        } in &TABLE
        {
            table += &format!(
                "| {transition:?} | {} | {} | {when} |\n",
                names(from),
                names(to)
            );
        }
        assert!(
            MANUAL.contains(&format!("{table}\n")),
            "docs/lifecycle.md needs:\n{table}"
        );
    }

    #[test]
    fn each_arrow_of_the_manuals_diagram_is_in_the_table() {
        let arrows = Vec::from_iter(MANUAL.lines().filter(|line| line.contains(" --> ")));
        assert!(!arrows.is_empty());
        for arrow in arrows {
            let is_drawn = |row: &Row, from: &Phase, to: &Phase| {
                arrow.trim() == format!("{from} --> {to}: {:?}", row.transition)
            };
            let is_listed = TABLE.iter().any(|row| {
                let mut starts = row.from.iter();
                starts.any(|from| row.to.iter().any(|to| is_drawn(row, from, to)))
            });
            assert!(is_listed, "{arrow}");
        }
    }

    #[test]
    fn only_acceptance_and_an_order_start_a_wipe() {
        let starts_a_wipe = |row: &&Row| {
            let has_no_order = |phase: &Phase| !matches!(phase, Wiping | Failed);
            row.to.contains(&Wiping) && row.from.iter().any(has_no_order)
        };
        let found = Vec::from_iter(TABLE.iter().filter(starts_a_wipe).map(|row| row.transition));
        assert_eq!(found, [Transition::Accept, Transition::Order]);
    }
}
