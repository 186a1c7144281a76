//! Member 1 is the node that is to leave. Member N is `cpN`, at 192.0.2.N.

use super::*;

fn members(ids: &[u8]) -> Vec<EtcdMember> {
    let member = |id: &u8| EtcdMember {
        id: (*id).into(),
        hostname: format!("cp{id}"),
        peer_urls: vec![format!("https://192.0.2.{id}:2380")],
        is_learner: false,
    };
    ids.iter().map(member).collect()
}

fn view(id: u8, members: &[EtcdMember]) -> View {
    View {
        address: [192, 0, 2, id].into(),
        status: EtcdMemberStatus {
            leader: 2,
            errors: Vec::new(),
            member_id: id.into(),
        },
        members: Ok(members.to_vec()),
    }
}

fn peers(ids: &[u8], members: &[EtcdMember]) -> Vec<Peer> {
    ids.iter().map(|id| Ok(view(*id, members))).collect()
}

fn healthy(members: &[EtcdMember]) -> Own {
    Own::Answering(Service::Healthy, view(1, members))
}

fn silent(service: Service, has_data: bool) -> Own {
    Own::Silent(Remains {
        service,
        has_data,
        name: "cp1".to_owned(),
        addresses: vec![[192, 0, 2, 1].into(), "2001:db8::1".parse().unwrap()],
    })
}

const LEAVE: Result<Step, LeaveError> = Ok(Step::Leave {
    id: 1,
    is_leader: false,
});

fn unknown(why: &str) -> Result<Step, LeaveError> {
    Err(Unknown(why.to_owned()))
}

#[test]
fn most_of_the_voters_that_stay_must_be_healthy() {
    for (size, needed) in [(1, 1), (2, 1), (3, 2), (4, 2), (5, 3), (6, 3), (7, 4)] {
        let all = members(&Vec::from_iter(1..=size));
        for up in 0..size {
            let step = decide(&healthy(&all), &peers(&Vec::from_iter(2..2 + up), &all));
            match up >= needed {
                true => assert_eq!(step, LEAVE, "{up} of {size}"),
                false => assert!(matches!(step, Err(Unsafe(_))), "{up} of {size}: {step:?}"),
            }
        }
    }
}

#[test]
fn a_refusal_names_what_is_wrong_with_a_member() {
    let all = members(&[1, 2, 3]);
    let (mut alarmed, mut cut_off) = (view(3, &all), view(3, &all));
    alarmed.status.errors.push("alarm:CORRUPT".to_owned());
    cut_off.members = Err("no leader".to_owned());
    let stranger = "member 0000000000000003 (cp3) is none of the known peers";
    for (third, cause) in [
        (Ok(alarmed), "etcd at 192.0.2.3 reports alarm:CORRUPT"),
        (Ok(cut_off), "no leader"),
        (Err("no answer".to_owned()), "no answer"),
        (Ok(view(2, &all)), stranger),
        (Ok(view(1, &all)), stranger),
    ] {
        let why = "etcd would be left with 1 of 2 voting members healthy, and no quorum";
        let step = decide(&healthy(&all), &[Ok(view(2, &all)), third]);
        assert_eq!(step, Err(Unsafe(format!("{why}; {cause}"))));
    }
}

#[test]
fn a_learner_has_no_vote() {
    let mut all = members(&[1, 2, 3]);
    all[2].is_learner = true;
    assert_eq!(decide(&healthy(&all), &peers(&[2], &all)), LEAVE);
    all[1].is_learner = true;
    let last = Err(Unsafe("it is etcd's last voting member".to_owned()));
    assert_eq!(decide(&healthy(&all), &peers(&[2, 3], &all)), last);
}

#[test]
fn an_unhealthy_member_is_not_asked_to_leave() {
    let mut all = members(&[1, 2, 3]);
    let why = "its etcd is not healthy, so it cannot leave as member 0000000000000001 (cp1)";
    let own = Own::Answering(Service::Unhealthy, view(1, &all));
    assert_eq!(decide(&own, &peers(&[2, 3], &all)), unknown(why));
    all[0].is_learner = true;
    assert_eq!(decide(&healthy(&all), &peers(&[2, 3], &all)), unknown(why));
}

#[test]
fn a_node_of_another_etcd_cluster_has_not_left() {
    let others = peers(&[2, 3], &members(&[2, 3]));
    let step = decide(&healthy(&members(&[1, 4])), &others);
    assert_eq!(step, unknown("the nodes disagree on etcd's members"));
    let why = "its etcd runs as member 0000000000000001, which its peers do not list";
    assert_eq!(decide(&healthy(&[]), &others), unknown(why));
    let step = decide(&silent(Service::Healthy, true), &others);
    assert_eq!(step, unknown("its etcd runs, and does not answer"));
}

#[test]
fn a_node_has_left_when_every_member_is_a_peer() {
    let others = peers(&[2, 3], &members(&[2, 3]));
    // The latter was removed through a peer, and Talos restarts its etcd in vain.
    for own in [
        silent(Service::Ended, false),
        silent(Service::Pending, true),
    ] {
        assert_eq!(decide(&own, &others), Ok(Step::HasLeft));
    }
}

#[test]
fn a_node_with_data_may_be_any_member_that_no_peer_is() {
    let others = peers(&[2, 3], &members(&[2, 3, 9]));
    let why = "its etcd does not answer, and it may be member 0000000000000009 (cp9)";
    assert_eq!(decide(&silent(Service::Ended, true), &others), unknown(why));
}

#[test]
fn a_node_without_data_may_be_a_member_of_its_name_or_address() {
    for (name, url, has_left) in [
        ("cp9", "https://192.0.2.9:2380", true),
        ("CP1", "https://192.0.2.9:2380", false),
        ("cp9", "https://192.0.2.1:2380", false),
        ("", "https://[2001:db8::1]:2380", false),
    ] {
        let mut all = members(&[9, 2, 3]);
        (all[0].hostname, all[0].peer_urls) = (name.to_owned(), vec![url.to_owned()]);
        let step = decide(&silent(Service::Ended, false), &peers(&[2, 3], &all));
        assert_eq!(step.is_ok(), has_left, "{name} {url}: {step:?}");
    }
}

#[test]
fn a_node_that_is_about_to_join_has_not_left() {
    let others = peers(&[2, 3], &members(&[2, 3]));
    let step = decide(&silent(Service::Pending, false), &others);
    assert_eq!(step, unknown("its etcd is starting, and may yet join"));
}

#[test]
fn no_list_and_an_empty_list_prove_nothing() {
    for (others, cause) in [
        (vec![], "none is known"),
        (vec![Err("no answer".to_owned())], "no answer"),
        (peers(&[2], &[]), "etcd at 192.0.2.2 does not list itself"),
    ] {
        let why = format!("no peer lists etcd's members; {cause}");
        let step = decide(&silent(Service::Ended, false), &others);
        assert_eq!(step, unknown(&why));
        assert_eq!(is_listed(1, &others), Err(Unknown(why)));
    }
}
