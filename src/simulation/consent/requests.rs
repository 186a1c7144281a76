//! What operators ask for, and what each request covers.

use ironwake_api::{Action, Holder, Key, Kind, Record, Server, ServerBinding, ServerSet};
use serde_json::json;

use super::{MACHINES, Model, Request, SETS};

fn shown(server: &Server) -> Request {
    let serials = server.disks().iter().map(|it| it.serial_number.clone());
    Request {
        disks: (!server.disks().is_empty()).then(|| serials.collect()),
        set: None,
        covers_talos: true,
        covers_etcd_member: true,
    }
}

impl Model {
    /// The request is about disks, wherever they are by now.
    fn enter(&mut self, number: Option<u8>, request: Request) {
        for other in (1..=MACHINES).filter(|it| Some(*it) == number || request.disks.is_some()) {
            self.cover(other, &request);
        }
        self.ledger.open.extend(number.map(|it| (it, request)));
    }

    /// An operator who is shown no disks confirms a wipe of those that the first look finds.
    pub(super) async fn cover_first_looks(&mut self) {
        for (number, request) in self.ledger.open.clone() {
            let is_blind = request.disks.is_none() && request.set.is_none();
            if is_blind && (self.server(number).await).is_some_and(|it| it.disks().is_empty()) {
                self.cover(number, &request);
            }
        }
    }

    pub(super) fn cover_acceptance(&mut self, number: u8, server: &Server) {
        let request = Request {
            covers_talos: false,
            ..shown(server)
        };
        self.enter(Some(number), request);
    }

    /// Covers the members with the highest indexes.
    pub(super) async fn cover_scaling(&mut self, set: &Key, replicas: u32, ends_cluster: bool) {
        let mut members = Vec::new();
        let objects = self.sim.back_up().await;
        for (key, _) in objects.iter().filter(|(key, _)| key.kind == Kind::Server) {
            let server: Server = self.sim.read(key).await.unwrap();
            // A member stays one when its machine has registered as another Server.
            let number = (1..=MACHINES).find(|number| self.sim.key(*number) == *key);
            let binding = self.sim.read(&Kind::ServerBinding.named(&key.name)).await;
            let bound = binding.map(|it: ServerBinding| Holder::of(&it));
            let holder = bound.or_else(|| Some(Record::stored(&server)?.claim?.holder));
            if let Some(Holder::Replica(replica)) = holder.filter(|it| it.key() == *set) {
                members.push((replica.index, number, server));
            }
        }
        members.sort_by_key(|(index, ..)| *index);
        let lowest = members.get(replicas as usize).map(|(index, ..)| *index);
        for (_, number, server) in members
            .iter()
            .filter(|it| lowest.is_some_and(|lowest| it.0 >= lowest))
        {
            let request = Request {
                set: Some(set.name.clone()),
                covers_etcd_member: ends_cluster,
                ..shown(server)
            };
            self.enter(*number, request);
        }
    }

    pub(super) async fn change_a_set(&mut self) -> String {
        let (name, role, _) = SETS[self.below(SETS.len())];
        let (key, replicas) = (Kind::ServerSet.key("", name), self.below(4) as u32);
        let Some(set) = self.sim.read::<ServerSet>(&key).await else {
            let replicas = Some(replicas).filter(|_| self.below(2) == 0);
            self.sim.create_set_of(name, role, replicas).await;
            return format!("create {name} with {replicas:?}");
        };
        let what = match self.below(12) {
            _ if set.metadata.is_deleting() => "nothing",
            0 => {
                self.sim.delete(&key).await;
                "prune"
            }
            1 => {
                self.cover_scaling(&key, 0, true).await;
                self.sim.delete_and_wipe(&key).await;
                "delete and wipe"
            }
            // Only a process that is running sees that a deletion orphans.
            2 if !self.sim.link().is_dead() => {
                self.come_to_rest().await;
                self.sim
                    .patch(&key, json!({"spec": {"deletionPolicy": "Wipe"}}))
                    .await;
                self.run(1).await;
                self.sim.delete_as_orphan(&key).await;
                self.run(2).await;
                "delete as an orphan"
            }
            3..=4 => {
                self.sim
                    .patch(&key, json!({"spec": {"replicas": null}}))
                    .await;
                "drop the replicas of"
            }
            _ => {
                self.cover_scaling(&key, replicas, false).await;
                self.sim
                    .patch(&key, json!({"spec": {"replicas": replicas}}))
                    .await;
                return format!("scale {name} to {replicas}");
            }
        };
        format!("{what} {name}")
    }

    pub(super) async fn ask_of(&mut self, number: u8) -> String {
        let Some(server) = self.server(number).await else {
            return "nothing".into();
        };
        use Action::{Adopt, Release, Reprovision, Unprotect, Wipe};
        let actions = [Wipe, Wipe, Release, Reprovision, Adopt, Unprotect];
        if let Some(action) = actions.get(self.below(actions.len() + 2)).copied() {
            if action.destroys() {
                self.enter(Some(number), shown(&server));
            }
            self.sim.ask(number, action).await;
            return action.to_string();
        }
        // An acceptance with no inventory covers whatever the first look finds.
        if server.disks().is_empty() {
            return "nothing".into();
        }
        let accepted = !server.spec.accepted;
        if accepted {
            self.cover_acceptance(number, &server);
        }
        self.sim.edit(number, json!({"accepted": accepted})).await;
        format!("accepted: {accepted}")
    }
}
