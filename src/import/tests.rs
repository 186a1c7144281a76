use ironwake_api::Kind;
use ironwake_fleet::Fleet;
use serde_json::{Value, json};

use super::*;

const CLEAN: &str = "serial,mac,bmc,user,password,rack\n\
                     7X2K9M3,52:54:00:0a:00:01,192.0.2.101,root,\"hunter2,;\",a\n\
                     7X2K9M4,52:54:00:0a:00:02,192.0.2.102,root,hunter2,b\n";

fn import_into(fleet: &Fleet, text: &str) -> Result<Vec<Value>, String> {
    let sheet = read(text, &[]).map_err(|faults| faults.join("\n"))?;
    let made =
        objects(&sheet.rows, &Settings::default(), fleet).map_err(|faults| faults.join("\n"))?;
    Ok(made.into_iter().map(|(_, object)| object).collect())
}

fn import(text: &str) -> Result<Vec<Value>, String> {
    import_into(&Fleet::default(), text)
}

#[test]
fn a_row_becomes_a_server_and_a_secret() {
    let made = import(CLEAN).unwrap();
    let source = |key| json!({"secretKeyRef": {"namespace": "default", "name": "7x2k9m3-bmc-login", "key": key}});
    assert_eq!(
        made[2]["metadata"],
        json!({"name": "7x2k9m3", "labels": {"rack": "a"}})
    );
    let bmc =
        json!({"endpoint": "192.0.2.101", "userFrom": source("user"), "passFrom": source("pass")});
    assert_eq!(
        made[2]["spec"],
        json!({"serialNumber": "7X2K9M3", "macs": ["52:54:00:0a:00:01"], "bmc": bmc})
    );
    assert_eq!(
        made[0]["data"],
        json!({"user": "cm9vdA==", "pass": "aHVudGVyMiw7"})
    );
}

#[test]
fn a_sheet_as_it_is_saved_gives_what_a_clean_one_does() {
    let separated = |by: &str| {
        CLEAN
            .replace("2,;", "@")
            .replace(',', by)
            .replace('@', "2,;")
    };
    let headed = |headings: &str| CLEAN.replace("serial,mac,bmc,user,password,rack", headings);
    for text in [
        separated(";"),
        separated("\t"),
        format!("sep=;\r\n{}", separated(";").replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n,,,\n\n"),
        format!("MAC addresses\nOrder 4711,,\n\n{CLEAN}"),
        format!("{CLEAN}Total:,,,,,2\n"),
        headed(" Service Tag ,NIC1 MAC Address,iDRAC IP,iDRAC Username,iDRAC Password,RACK"),
        headed("S/N,MAC #1,IPMI-Address,Login,Default password,Rack"),
        CLEAN
            .replace("52:54:00:0a:00:01", "5254.000A.0001")
            .replace("52:54:00:0a:00:02", "52 54 0 a 0 2"),
        CLEAN
            .replace("52:54:00:0a:00:01", "5254000A0001")
            .replace("52:54:00:0a:00:02", "\u{a0}52-54-00-0A-00-02 "),
    ] {
        assert_eq!(import(&text), import(CLEAN), "{text}");
    }
}

#[test]
fn a_fault_names_its_row_and_its_cause_and_no_password() {
    for (from, to, said) in [
        (
            "52:54:00:0a:00:02",
            "5.254E+11",
            "row 3: the cell under \"mac\" is a number that the spreadsheet has rounded",
        ),
        (
            "52:54:00:0a:00:02",
            "hunter2",
            "row 3: the cell under \"mac\" is no MAC",
        ),
        (
            "00:02",
            "00:01",
            "row 3: row 2 has the MAC 52:54:00:0a:00:01 too",
        ),
        (
            "7X2K9M4",
            "Prices exclude tax",
            "row 3: the cell under \"serial\" is no serial number",
        ),
        (
            "hunter2,b",
            "hunter2\0,b",
            "row 3: the cell under \"password\" has a line break",
        ),
        ("2.102", "2.101", "row 3: row 2 has the BMC 192.0.2.101 too"),
        (
            "192.0.2.102",
            "192.0.2.1020",
            "row 3: the cell under \"bmc\" is no address",
        ),
        (
            "192.0.2.102",
            "https://root:hunter2@bmc",
            "row 3: the cell under \"bmc\" is no address",
        ),
        (",b\n", ",b,c\n", "row 3: it has more cells"),
        (
            ",b\n",
            ",Zürich\n",
            "row 3: the cell under \"rack\" cannot be a label",
        ),
        (
            "root,hunter2,b",
            ",hunter2,b",
            "row 3: it has a password and no user",
        ),
        (
            "2,;\"",
            "2",
            "row 2: the cell under \"password\" runs over several rows",
        ),
        (
            "\n7X2K9M4,52:54:00:0a:00:02",
            "\n\n\n,",
            "row 5: it has no serial number",
        ),
        (
            "\n7X2K9M4,52:54:00:0a:00:02",
            "\r\n\r\n,",
            "row 4: it has no serial number",
        ),
        (
            "rack",
            "Serial Number",
            "the columns \"serial\" and \"Serial Number\" mean the same",
        ),
        ("serial,mac", "a,b", "no row has the heading"),
    ] {
        let fault = import(&CLEAN.replace(from, to)).unwrap_err();
        assert!(
            fault.starts_with(said) && !fault.contains("hunter2"),
            "{to}: {fault}"
        );
    }
}

#[test]
fn other_columns_become_labels_unless_they_look_secret() {
    let text = "MAC,BMC MAC,Model,BIOS Password,example.com/Row\n525400000001,52:54:00:00:01:01,PowerEdge R640,hunter2,7\n";
    let labels =
        json!({"bmc-mac": "52-54-00-00-01-01", "example.com/row": "7", "model": "PowerEdge-R640"});
    assert_eq!(
        import(text).unwrap()[0]["metadata"],
        json!({"name": "mac-525400000001", "labels": labels})
    );
}

#[test]
fn a_machine_that_has_registered_keeps_its_server_and_gets_no_other_machines_bmc() {
    let name = "4c4c4544-0042-3510-8052-b4c04f4d3232";
    let with_serial = |serial: &str| {
        let hardware = json!({"system": {"serialNumber": serial}, "network": {"interfaces": [{"mac": "52:54:00:0a:00:01"}]}});
        let mut fleet = Fleet::default();
        fleet.put(
            &Kind::Server.named(name),
            &json!({"metadata": {"name": name}, "spec": {"hardware": hardware}}),
        );
        import_into(&fleet, CLEAN)
    };
    assert_eq!(with_serial("7x2k9m3").unwrap()[2]["metadata"]["name"], name);
    assert!(
        with_serial("OTHER")
            .unwrap_err()
            .contains("which has another serial number")
    );
}

#[test]
fn a_machine_whose_first_cell_reads_like_a_total_is_kept() {
    let made = import("rack,serial\nsum,7X2K9M3\nSum,1\n").unwrap();
    let [server] = &made[..] else {
        unreachable!("{made:?}")
    };
    assert_eq!(
        server["metadata"],
        json!({"name": "7x2k9m3", "labels": {"rack": "sum"}})
    );
}
