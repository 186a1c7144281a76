//! The BMC login that a Server gets from its classes.

use std::borrow::Cow;

use ironwake_api::{BmcCredentials, Server};

use super::Classes;
use super::classes::Class;

impl Classes {
    /// The Server, with its class's user and password where it names a BMC and has none of its own.
    pub fn with_bmc_login<'a>(&self, server: &'a Server) -> Cow<'a, Server> {
        let has_bmc = server.spec.bmc.iter().any(|it| !it.endpoint.is_empty())
            || server.spec.redfish.is_some();
        let Some(login) = has_bmc.then(|| self.bmc_credentials(server)).flatten() else {
            return Cow::Borrowed(server);
        };
        let mut server = server.clone();
        let of_ipmi = server
            .spec
            .bmc
            .iter_mut()
            .map(|it| (&mut it.user_from, &mut it.pass_from));
        let of_redfish = server
            .spec
            .redfish
            .iter_mut()
            .map(|it| (&mut it.user_from, &mut it.pass_from));
        for (user, pass) in of_ipmi.chain(of_redfish) {
            user.get_or_insert_with(|| login.user_from.clone());
            pass.get_or_insert_with(|| login.pass_from.clone());
        }
        Cow::Owned(server)
    }

    fn bmc_credentials<'a>(&'a self, server: &Server) -> Option<&'a BmcCredentials> {
        self.all
            .iter()
            .find(|class| class.bmc_credentials.is_some())?;
        let subject = self.subject(server);
        let of_class = |class: &'a Class| {
            self.lineage(class)
                .filter_map(|it| it.bmc_credentials.as_ref())
                .last()
        };
        let matching = self
            .all
            .iter()
            .filter(|class| class.conditions.hold(&subject));
        let offers = matching.filter_map(|class| Some((class.conditions.rank, of_class(class)?)));
        offers.max_by_key(|(rank, _)| *rank).map(|(_, login)| login)
    }
}
