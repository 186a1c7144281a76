//! The Server and the Secret that a row stands for.

use std::collections::BTreeMap;

use ironwake_api::{Key, Kind, Labels, Secret, Server, schema};
use ironwake_fleet::Fleet;
use ironwake_plan::identity;
use ironwake_text::list;
use serde_json::{Value, json};

use super::row::{Bmc, Row};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Driver {
    Ipmi,
    Redfish,
}

/// What holds for every row.
#[derive(Default)]
pub struct Settings {
    /// Of the Secrets.
    pub namespace: String,
    pub labels: Labels,
    /// By default a URL means Redfish, and an address IPMI.
    pub driver: Option<Driver>,
    /// For rows that have a password and no user.
    pub user: Option<String>,
    pub ca_bundle: Option<String>,
    pub insecure_skip_verify: bool,
}

/// Secrets come first. A machine that is a Server of the fleet already keeps that Server's name.
pub fn objects(
    rows: &[Row],
    settings: &Settings,
    fleet: &Fleet,
) -> Result<Vec<(Key, Value)>, Vec<String>> {
    let (mut all, mut faults, mut taken) = (Vec::new(), Vec::new(), BTreeMap::new());
    let known = Known::of(fleet);
    for row in rows {
        let made = known
            .name_of(row)
            .and_then(|name| match taken.insert(name, row.number) {
                Some(other) => Err(format!("it is Server {name}, and so is row {other}")),
                None => of_row(row, name, settings),
            });
        match made {
            Ok(objects) => all.extend(objects),
            Err(why) => faults.push(format!("row {}: {why}", row.number)),
        }
    }
    all.sort_by_key(|(key, _): &(Key, Value)| key.kind != Kind::Secret);
    faults.is_empty().then_some(all).ok_or(faults)
}

struct Known<'a> {
    fleet: &'a Fleet,
    by_serial: BTreeMap<String, Vec<&'a Server>>,
}

impl<'a> Known<'a> {
    fn of(fleet: &'a Fleet) -> Self {
        let mut by_serial: BTreeMap<_, Vec<&Server>> = BTreeMap::new();
        for server in fleet.servers.values() {
            let serial = server.lower_case_serial();
            if !serial.is_empty() {
                by_serial.entry(serial).or_default().push(server);
            }
        }
        Self { fleet, by_serial }
    }

    /// One machine's BMC must never be given to another's Server, which would then power the wrong one.
    fn name_of(&self, row: &'a Row) -> Result<&'a str, String> {
        let serial = row.serial.to_lowercase();
        let by_mac = row
            .macs
            .iter()
            .flat_map(|mac| self.fleet.servers_with_mac(*mac));
        let by_uuid = row.uuid.and_then(|it| identity::named_by(self.fleet, it));
        let mut found = Vec::from_iter(by_mac.chain(by_uuid).map(|it| &**it));
        if found.is_empty() {
            let with_serial = self.by_serial.get(&serial).into_iter().flatten();
            found.extend(with_serial.filter(|it| {
                row.macs.is_empty()
                    || it.macs().next().is_none()
                    || it.awaits_machine() && it.name() == row.name
            }));
        }
        found.sort_by_key(|it| it.name());
        found.dedup_by_key(|it| it.name());
        match found.as_slice() {
            [] if self.fleet.servers.contains_key(&row.name) => Err(format!(
                "another machine is Server {}; correct the row, or give it a column name",
                row.name
            )),
            [] => Ok(&row.name),
            [only]
                if !serial.is_empty()
                    && !only.awaits_machine()
                    && ![&serial, ""].contains(&&*only.lower_case_serial()) =>
            {
                Err(format!(
                    "its MAC or UUID is that of Server {}, which has another serial number; correct the row",
                    only.name()
                ))
            }
            [only] => Ok(only.name()),
            several => Err(format!(
                "it fits the Servers {}; give it one machine's MAC",
                list(several.iter().map(|it| it.name()))
            )),
        }
    }
}

fn of_row(row: &Row, name: &str, settings: &Settings) -> Result<Vec<(Key, Value)>, String> {
    let (key, secret) = (
        Kind::Server.named(name),
        Kind::Secret.key(&settings.namespace, &format!("{name}-bmc-login")),
    );
    let mut server = json!({"apiVersion": key.kind.api_version(), "kind": key.kind, "metadata": {"name": name}, "spec": {}});
    let labels = Labels::from_iter(
        settings
            .labels
            .iter()
            .chain(&row.labels)
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    if !labels.is_empty() {
        server["metadata"]["labels"] = json!(labels);
    }
    let spec = &mut server["spec"];
    if !row.serial.is_empty() {
        spec["serialNumber"] = json!(row.serial);
    }
    if !row.macs.is_empty() {
        spec["macs"] = row.macs.iter().map(ToString::to_string).collect();
    }
    if row.uuid.is_some_and(|it| it.to_string() != name)
        && row.serial.is_empty()
        && row.macs.is_empty()
    {
        return Err("a Server that has only a UUID is named by it; add a serial number or a MAC, or remove its name".to_owned());
    }
    let mut objects = Vec::new();
    if let Some(bmc) = &row.bmc {
        let (field, mut power) = power_settings(bmc, settings);
        let user = Some(&row.user)
            .filter(|it| !it.is_empty())
            .or(settings.user.as_ref());
        match (user, row.password.expose()) {
            (None, "") => {}
            (Some(_), "") if row.user.is_empty() => {}
            (Some(_), "") => {
                return Err(
                    "it has a user and no password; fill that in, or give --skip-column".to_owned(),
                );
            }
            (None, _) => {
                return Err(
                    "it has a password and no user; fill that in, or give --bmc-user".to_owned(),
                );
            }
            (Some(user), password) => {
                let source = |entry| json!({"secretKeyRef": {"namespace": secret.namespace, "name": secret.name, "key": entry}});
                (power["userFrom"], power["passFrom"]) = (source("user"), source("pass"));
                objects.push((
                    secret.clone(),
                    Secret::manifest(&secret, &[("user", user), ("pass", password)]),
                ));
            }
        }
        spec[field] = power;
    }
    objects.push((key, server));
    for (key, object) in &objects {
        schema::admit_strictly(key.kind, &mut object.clone())
            .map_err(|problems| format!("{key}: {}", list(problems)))?;
    }
    Ok(objects)
}

/// The field of the Server's spec, and its value.
fn power_settings(bmc: &Bmc, settings: &Settings) -> (&'static str, Value) {
    if !bmc.is_url && settings.driver != Some(Driver::Redfish)
        || settings.driver == Some(Driver::Ipmi)
    {
        let mut ipmi = json!({"endpoint": bmc.host});
        if let Some(port) = bmc.port.filter(|_| !bmc.is_url) {
            ipmi["port"] = json!(port);
        }
        return ("bmc", ipmi);
    }
    let mut redfish = json!({"endpoint": match bmc.is_url {
        true => bmc.address.clone(),
        false if bmc.address == bmc.host && bmc.host.contains(':') => format!("https://[{}]", bmc.host),
        false => format!("https://{}", bmc.address),
    }});
    if let Some(pem) = &settings.ca_bundle {
        redfish["caBundle"] = json!(pem);
    }
    if settings.insecure_skip_verify {
        redfish["insecureSkipVerify"] = json!(true);
    }
    ("redfish", redfish)
}
