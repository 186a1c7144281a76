//! A rack is enrolled and accepted at once, in Chromium, on Kubernetes, with two replicas.

use ironwake_lab::{run_with_stdin, wait_until};
use serde_json::json;

use crate::PATIENCE;
use crate::machine::Machine;
use crate::site::{AS_REPLICA, Site, object};
use crate::webdriver::Browser;

#[test]
fn all_that_match_a_search_are_accepted_after_one_question_that_lists_every_disk() {
    let (api, [leader, standby]) = Site::replicas();
    let _leading = leader.serve(AS_REPLICA);
    let mut machines = [11, 12, 13, 20].map(|number| Machine::registered(&leader, number, "Other"));
    let _standing_by = standby.serve(AS_REPLICA);

    let browser = Browser::start();
    browser.open(&standby.link());
    browser.open(&format!("{}/?q=rack-1", standby.origin()));
    browser.wait("document.querySelectorAll('#servers [data-row]').length == 3");
    browser.value("$('#pick-all').click() || $('#act').click()");
    browser.wait("$('#confirm').textContent == 'Accept 3 servers, wiping 3 disks'");
    browser.wait("$('main').innerText.match(/DATA\\s+Holds data\\s+Protected/g).length == 3");
    browser.emulate(320, "light");
    assert_eq!(browser.overflowing(), json!([]));

    machines[2].fake.report["hardware"]["storage"]["devices"][1]["serialNumber"] = json!("SWAPPED");
    machines[2].register();
    browser.value("$('#confirm').click()");
    browser.wait("$('h1').textContent == 'Accept: 1 of 3 failed'");
    browser.wait("/rack-13\\s+nothing was done/i.test($('#results').innerText)");
    let accepted = machines
        .each_ref()
        .map(|it| it.server()["spec"]["accepted"] == true);
    assert_eq!(accepted, [true, true, false, false]);
    browser.value("$('[data-cancel]').click()");
    browser.wait("location.search == '?q=rack-1'");
    assert_eq!(browser.console(), [""; 0]);

    machines[0].wipe();
    leader.run("scale serverset nodes --replicas 1").success();
    machines[0].wait_for_phase("Provisioning");
    for (kind, cells) in [
        ("servers", "Acme 52:54:00:00:00:0b rack-11 Provisioning"),
        ("serverclasses", "bios 4 0 1"),
        (
            "serverbindings -l ironwake.dev/server-set=nodes",
            "/dev/sdb",
        ),
    ] {
        wait_until(cells, PATIENCE, || {
            let by_kubectl = api.kubectl(format!("get {kind}").split(' ')).success();
            for table in [by_kubectl, leader.run(&format!("get {kind}")).success()] {
                assert!(table.lines().all(|line| line.len() <= 120), "{table}");
                if !Vec::from_iter(table.split_whitespace())
                    .join(" ")
                    .contains(cells)
                {
                    return Err(table);
                }
            }
            Ok(())
        });
    }
}

#[test]
fn a_declared_machine_becomes_its_server_and_gets_its_classs_bmc_login() {
    let site = Site::new();
    let _serve = site.serve("");
    let sheet = "name,serial,mac,bmc\nby-serial,S1,,127.0.0.1\nby-mac,,52:54:00:00:00:02,\n";
    run_with_stdin(&mut site.command("import -"), sheet).success();
    let key =
        |key| json!({"secretKeyRef": {"namespace": "default", "name": "rack-login", "key": key}});
    let login = json!({"bmcCredentials": {"userFrom": key("user"), "passFrom": key("pass")}});
    site.apply(&object("ServerClass", "login", login));
    assert!(
        site.run("power status by-serial")
            .failure()
            .contains("rack-login")
    );

    for (number, name) in [(1, "by-serial"), (2, "by-mac")] {
        let mut machine = Machine::new(&site, number, "Blank");
        machine.fake.report["hardware"]["system"]["serialNumber"] = json!(format!("S{number}"));
        for _ in 0..2 {
            machine.fake.register(site.boot_port);
        }
        assert_eq!(
            site.get(&format!("server {name}"))["spec"]["hostname"],
            format!("rack-{number}")
        );
    }
    assert_eq!(site.run("get servers -o name").success().lines().count(), 2);
}
