//! Keeps the assignments of a claim's members. One changes only while its server awaits an install,
//! and then keeps its address and its hostname.

use ironwake_api::Server;
use ironwake_api::{Assignment, Condition, State, replacement};
use ironwake_fleet::Fleet;
use ironwake_text::list;
use serde_json::{Value, json};

use super::Fault;
use super::{Ledger, Scheme, Step};
use crate::{Host, World};

/// A condition's message names this many servers.
const SERVERS_SHOWN: usize = 5;

/// The part of a binding's spec that records an assignment. Talos's events replace the other two.
pub fn binding_fields(given: &Assignment) -> Value {
    let mut fields = json!({"assignment": given});
    if !given.address.is_empty() {
        fields["addresses"] = json!([given.address]);
    }
    if !given.hostname.is_empty() {
        fields["hostname"] = json!(given.hostname);
    }
    fields
}

fn awaits_install(host: &Host) -> bool {
    match &host.record().state {
        State::Provisioning(install) => !install.may_have_talos(),
        State::Failed(_) => true,
        _ => false,
    }
}

/// The writes that the members' bindings need, and the claim's condition `Assigned`. Each member
/// comes with its index.
pub fn keep<'a>(
    scheme: Result<&Scheme, &Fault>,
    ledger: &mut Ledger,
    members: impl Iterator<Item = (&'a Host, u32)>,
) -> (Vec<Step>, Option<Condition>) {
    let (mut steps, mut all, mut lack) = (Vec::new(), Vec::new(), None);
    for (member, index) in members {
        match revise(scheme.ok(), ledger, member, index) {
            Ok(step) => steps.extend(step),
            Err(fault) => lack = Some(fault),
        }
        all.push(member);
    }
    (
        steps,
        condition(lack.as_ref().map_or(scheme, Err), ledger, &all),
    )
}

/// `scheme` is `None` while the claim is at fault.
fn revise(
    scheme: Option<&Scheme>,
    ledger: &mut Ledger,
    member: &Host,
    index: u32,
) -> Result<Option<Step>, Fault> {
    let Some(binding) = &member.binding else {
        return Ok(None);
    };
    let (server, stored) = (member.name(), &binding.spec.assignment);
    let mut given = *member.record().assignment.clone().unwrap_or_default();
    if let Some(scheme) = scheme.filter(|_| awaits_install(member)) {
        let revised = scheme.completed(ledger, &member.server, index, given.clone());
        let revised = revised.map_err(Fault::exhausted)?;
        ledger.remove(server, &given);
        ledger.add(server, &revised);
        given = revised;
    }
    // A binding that an operator had made again gets back what the record has kept.
    if given == *stored.clone().unwrap_or_default() {
        return Ok(None);
    }
    let spec = replacement(&json!({"assignment": stored}), binding_fields(&given));
    let version = &binding.metadata.resource_version;
    Ok(Some(Step::Assign {
        server: server.to_owned(),
        patch: json!({"metadata": {"resourceVersion": version}, "spec": spec}),
    }))
}

/// Why a server must wait for its config, which would otherwise fall back to DHCP or an old value.
pub fn awaited(world: World, host: &Host) -> Option<String> {
    let claim = host.holder().filter(|_| awaits_install(host))?.key();
    let is_behind = match (
        Scheme::parse(world.fleet.node_spec(&claim)?),
        &host.record().assignment,
    ) {
        (Ok(scheme), given) => scheme.lack(&given.clone().unwrap_or_default()).is_some(),
        (Err(_), given) => given.is_none(),
    };
    let record = host.record();
    let address = record.assignment.as_deref().and_then(Assignment::ip);
    let is_taken = address.is_some_and(|it| record.taken_addresses.contains(&it));
    (is_behind || is_taken).then(|| {
        format!("the server awaits its address or hostname; see the conditions of {claim}")
    })
}

/// Why a config with this assignment must not leave. `fleet` has every binding that is
/// older than the server's own.
///
/// A write of an earlier leader can arrive after the next has given the same address out. The
/// later of the two bindings then sees the earlier, so at most one passes.
pub fn contest(fleet: &Fleet, server: &str, given: &Assignment) -> Option<String> {
    rivalry(&Ledger::of_rivals(fleet, given), server, given).map(|why| format!("the server {why}"))
}

/// It continues "the server".
pub fn rivalry(ledger: &Ledger, server: &str, given: &Assignment) -> Option<String> {
    let for_address = given.ip().and_then(|address| ledger.rival(address, server));
    let (what, rival) = match for_address {
        Some(rival) => (&given.address, rival),
        None => (
            &given.hostname,
            ledger.rival_for_name(&given.hostname, server)?,
        ),
    };
    Some(format!("has {what}, and so has server {rival}"))
}

/// Whether the members have what the claim now says. `None` if neither has anything of the kind.
fn condition(
    scheme: Result<&Scheme, &Fault>,
    ledger: &Ledger,
    members: &[&Host],
) -> Option<Condition> {
    let unmet = |reason, message| Some(Condition::warning("Assigned", false, reason, message));
    let scheme = match scheme {
        Ok(scheme) => scheme,
        Err(fault) => return unmet(fault.reason, fault.message.clone()),
    };
    if scheme.is_empty() && members.iter().all(|it| it.record().assignment.is_none()) {
        return None;
    }
    let nothing = Assignment::default();
    let those = |fault: &dyn Fn(&Server, &Assignment) -> Option<String>| {
        let found = members.iter().filter_map(|member| {
            let given = member.record().assignment.as_deref().unwrap_or(&nothing);
            Some(format!(
                "server {} {}",
                member.name(),
                fault(&member.server, given)?
            ))
        });
        Some(list(found.take(SERVERS_SHOWN))).filter(|text| !text.is_empty())
    };
    if let Some(found) = those(&|server, given| rivalry(ledger, server.name(), given)) {
        return unmet("Duplicate", format!("{found}; reprovision one of them"));
    }
    if let Some(found) = those(&|_, given| scheme.lack(given).map(str::to_owned)) {
        return unmet(
            "Outdated",
            format!("{found}; reprovisioning a server applies the change"),
        );
    }
    match those(&|server, given| Some(format!("keeps {}", scheme.leftover(server, given)?))) {
        Some(found) => {
            let message =
                format!("{found}, which the spec no longer gives; only a release ends that");
            unmet("Kept", message)
        }
        None => Some(Condition::new("Assigned", true, "Assigned", "")),
    }
}
