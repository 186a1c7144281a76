//! Finds objects by something that several of them may have, such as a MAC.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, LazyLock};

use ironwake_api::{
    DiskLabel, Holder, Key, Kind, Mac, MetalMachine, Record, Server, ServerBinding,
};

use crate::shared_map::Chunks;

/// What an object can be found by.
#[derive(Hash)]
pub enum Term<'a> {
    Uid(&'a str),
    Mac(Mac),
    /// In lower case, of a Server that awaits its machine.
    DeclaredSerial(&'a str),
    Address(IpAddr),
    Disk(DiskLabel),
    ProtectedDisk(DiskLabel),
    TunnelAddress(Ipv6Addr),
    TunnelKey(&'a str),
    /// In lower case.
    Hostname(&'a str),
    /// The object that it refers to.
    Reference(&'a Key),
    /// Of a MetalMachine that has no server yet, and names this one.
    AsksFor(&'a str),
}

/// Terms are kept as digests, which nobody can make collide without this process's key.
pub type Digests = BTreeSet<u64>;

impl Term<'_> {
    fn digest(self) -> u64 {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        KEY.hash_one(self)
    }
}

/// The paths of one kind's objects, by term.
#[derive(Clone, Debug, Default)]
pub struct Directory(Chunks<(u64, Arc<str>), ()>);

impl Directory {
    /// In order.
    pub fn find<'a>(&'a self, term: Term) -> impl Iterator<Item = &'a str> + use<'a> {
        let digest = term.digest();
        (self.0.range((digest, Arc::default())..))
            .take_while(move |((found, _), ())| *found == digest)
            .map(|((_, path), ())| &**path)
    }

    pub fn update(&mut self, path: &str, old: &Digests, new: &Digests) {
        let path: Arc<str> = path.into();
        for digest in old.difference(new) {
            self.0.remove_cow(&(*digest, path.clone()));
        }
        for digest in new.difference(old) {
            self.0.insert_cow((*digest, path.clone()), ());
        }
    }
}

pub fn of_server(server: &Server) -> Digests {
    let record = Record::stored(server).unwrap_or_default();
    let serial = server.lower_case_serial();
    let mut terms = vec![Term::Uid(&server.metadata.uid)];
    terms.extend(
        (server.awaits_machine() && !serial.is_empty()).then_some(Term::DeclaredSerial(&serial)),
    );
    terms.extend(server.macs().map(Term::Mac));
    terms.extend(record.addresses().map(Term::Address));
    if DiskLabel::are_meaningful_for(server) {
        let protected = record.safeguards.protected.iter();
        terms.extend(
            protected
                .flat_map(DiskLabel::of_id)
                .map(Term::ProtectedDisk),
        );
        terms.extend((server.disks().iter().flat_map(DiskLabel::of_disk)).map(Term::Disk));
    }
    terms.into_iter().map(Term::digest).collect()
}

pub fn of_binding(binding: &ServerBinding) -> Digests {
    let (claim, spec) = (Holder::of(binding).key(), &binding.spec);
    let given = spec.assignment.as_deref();
    let hostname = given.map(|given| given.hostname.to_lowercase());
    let terms = [
        Some(Term::Reference(&claim)),
        binding.tunnel_address().map(Term::TunnelAddress),
        (spec.siderolink.as_ref()).map(|link| Term::TunnelKey(&link.public_key)),
        given.and_then(|given| given.address.trim().parse().ok().map(Term::Address)),
        (hostname.as_deref().filter(|name| !name.is_empty())).map(Term::Hostname),
    ];
    terms.into_iter().flatten().map(Term::digest).collect()
}

pub fn of_metal_machine(claim: &MetalMachine) -> Digests {
    let meta = &claim.metadata;
    let references = [meta.owner(Kind::Machine), meta.cluster()];
    let is_unserved = claim.allocated_server().is_none() && !meta.is_deleting();
    let asked_for = claim.named_server().filter(|_| is_unserved);
    let terms = references.iter().flatten().map(Term::Reference);
    (terms.chain(asked_for.map(Term::AsksFor)).map(Term::digest)).collect()
}
