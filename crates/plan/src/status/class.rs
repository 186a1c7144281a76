//! A ServerClass's status, within what a store holds in one object.

use ironwake_api::{ClassStatus, Condition, ServerClass};
use ironwake_api::{MANIFESTS_ERROR_ANNOTATION, Phase};
use serde_json::json;

use super::server::is_in_use;
use crate::allocation::Roster;
use crate::{Host, World};

/// etcd's default limit, which the embedded store has too.
const LARGEST_OBJECT: usize = 1536 * 1024;
/// For conditions, and for what an API server adds to an object.
const MARGIN: usize = 64 * 1024;
/// Two quotes and a comma.
const BYTES_AROUND_A_NAME: usize = 3;

/// What the status of its classes says of a server.
#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    is_listed: bool,
    is_in_use: bool,
    is_free: bool,
}

pub fn standing_of(host: &Host) -> Standing {
    let is_listed = host.is_accepted() && !host.server.spec.cordoned;
    Standing {
        is_listed,
        is_in_use: is_in_use(host),
        is_free: is_listed && host.phase() == Phase::Available,
    }
}

pub fn class_status(world: World, class: &ServerClass, roster: &Roster) -> ClassStatus {
    let name = [class.name().to_owned()];
    let members = Vec::from_iter(
        roster
            .all()
            .filter(|host| world.classes.first_matching(&name, &host.server).is_some()),
    );
    let count =
        |test: fn(Standing) -> bool| members.iter().filter(|it| test(standing_of(it))).count();
    let listed = members
        .iter()
        .copied()
        .filter(|host| standing_of(host).is_listed);
    let (in_use, available): (Vec<&Host>, Vec<&Host>) = listed.partition(|host| is_in_use(host));
    let problems = world.classes.problems(class.name());
    let valid = match problems.is_empty() {
        true => Condition::new("Valid", true, "Valid", ""),
        false => Condition::warning("Valid", false, "Invalid", problems.join("; ")),
    };
    let [available, in_use] =
        [available, in_use].map(|all| Vec::from_iter(all.into_iter().map(Host::name)));
    let mut status = listing(&available, &in_use, room_in(class));
    status.conditions.insert(0, valid);
    let held_back = class.metadata.annotation(MANIFESTS_ERROR_ANNOTATION);
    (status.conditions).extend(
        held_back.map(|why| Condition::warning("ManifestsApplied", false, "HeldBack", why)),
    );
    ClassStatus {
        matching: members.len(),
        free: count(|it| it.is_free),
        allocated: count(|it| it.is_in_use),
        ..status
    }
}

fn room_in(class: &ServerClass) -> usize {
    let own = json!([class.spec, class.metadata.annotations]).to_string();
    // The API server keeps a list of the spec's fields too.
    LARGEST_OBJECT.saturating_sub(MARGIN + 2 * own.len())
}

/// Free servers come first, since they are the ones that people look for.
fn listing(available: &[&str], in_use: &[&str], mut room: usize) -> ClassStatus {
    let mut fitting = |names: &[&str]| {
        let fits = |name: &&&str| {
            let left = room.checked_sub(name.len() + BYTES_AROUND_A_NAME);
            room = left.unwrap_or(0);
            left.is_some()
        };
        Vec::from_iter(names.iter().take_while(fits).map(|name| name.to_string()))
    };
    let mut status = ClassStatus {
        servers_available: fitting(available),
        servers_in_use: fitting(in_use),
        ..ClassStatus::default()
    };
    let listed = status.servers_available.len() + status.servers_in_use.len();
    if listed < available.len() + in_use.len() {
        let message = format!(
            "{} available and {} in use; one object has room to list {listed} of them, and all are \
             allocated as usual",
            available.len(),
            in_use.len(),
        );
        let cut = Condition::new("MembersListed", false, "TooMany", message);
        status.conditions.push(cut);
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status_of(available: usize, in_use: usize, class: &ServerClass) -> ClassStatus {
        let names = Vec::from_iter((0..available + in_use).map(|number| format!("{number:036}")));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        listing(&names[..available], &names[available..], room_in(class))
    }

    #[test]
    fn a_class_lists_38_000_members_and_counts_any_number() {
        let mut class = ServerClass::default();
        let whole = status_of(8_000, 30_000, &class);
        assert_eq!(whole.servers_in_use.len(), 30_000);
        assert_eq!(whole.conditions, []);

        class.status = status_of(20_000, 30_000, &class);
        assert_eq!(class.status.servers_available.len(), 20_000);
        assert_eq!(
            class.status.conditions[0].message,
            "20000 available and 30000 in use; one object has room to list 38649 of them, and all \
             are allocated as usual"
        );
        assert!(json!(class).to_string().len() < LARGEST_OBJECT - MARGIN / 2);
    }

    #[test]
    fn large_patches_leave_less_room() {
        let mut class = ServerClass::default();
        class.spec.layer.strategic_patches = vec!["#".repeat(300_000)];
        class.status = status_of(50_000, 0, &class);
        assert!(class.status.servers_available.len() > 20_000);
        assert!(json!(class).to_string().len() < LARGEST_OBJECT - MARGIN);
    }
}
