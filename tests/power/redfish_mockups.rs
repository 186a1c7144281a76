//! Redfish against DMTF's public mockups, in the folder that `IRONWAKE_REDFISH_MOCKUPS` names.

use std::fs;
use std::path::{Path, PathBuf};

use ironwake_lab::run;
use serde_json::{Value, json};

use crate::operator::{Operator, redfish};
use crate::stand_ins::http::{Service, ok, status};

const VARIABLE: &str = "IRONWAKE_REDFISH_MOCKUPS";

fn resource(mockup: &Path, link: &str) -> Option<Value> {
    let path = link.strip_prefix("/redfish/v1")?.trim_matches('/');
    serde_json::from_slice(&fs::read(mockup.join(path).join("index.json")).ok()?).ok()
}

/// It agrees to every write, and changes nothing.
fn serve(mockup: PathBuf) -> Service {
    Service::start(move |request| match request.line.strip_prefix("GET ") {
        Some(link) => resource(&mockup, link).map_or(status(404), |body| ok(&body)),
        None => status(200),
    })
}

#[test]
fn every_system_that_can_be_reset_is_netbooted() {
    let Some(folder) = std::env::var_os(VARIABLE) else {
        return ironwake_lab::skip(&format!("DMTF's mockups need {VARIABLE}"));
    };
    let mut netbooted = 0;
    for mockup in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        let systems = resource(&mockup, "/redfish/v1/Systems").unwrap_or_default();
        let members = systems["Members"].as_array().cloned().unwrap_or_default();
        for link in members.iter().filter_map(|it| it["@odata.id"].as_str()) {
            let system = resource(&mockup, link).unwrap_or_default();
            let bmc = serve(mockup.clone());
            let path = if members.len() == 1 { "" } else { link };
            let operator = Operator::with(redfish(&format!("{}{path}", bmc.url()), json!({})));
            let output = run(&mut operator.command("pxe --wait=0"));
            let place = format!("{} {link}: {output:?}", mockup.display());
            let reset = system["Actions"]["#ComputerSystem.Reset"]["target"].as_str();
            let Some(reset) = reset.filter(|_| system["PowerState"].is_string()) else {
                assert_eq!(output.status.code(), Some(1), "{place}");
                continue;
            };
            assert!(output.status.success(), "{place}");
            let writes = bmc.writes();
            assert!(writes.iter().any(|it| it.contains("Pxe")), "{place}");
            assert!(
                writes
                    .last()
                    .unwrap()
                    .starts_with(&format!("POST {reset} ")),
                "{place}"
            );
            netbooted += 1;
        }
    }
    assert!(netbooted > 0, "{VARIABLE} names no folder of mockups");
    println!("{netbooted} systems were netbooted");
}
