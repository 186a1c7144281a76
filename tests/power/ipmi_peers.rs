//! IPMI against two implementations by others: OpenIPMI's `ipmi_sim` and pyghmi's `fakebmc`.

use std::fs;
use std::process::Command;

use ironwake_lab::{Namespace, Process, Scratch, free_port, repository, tool, wait_until};
use serde_json::json;

use crate::operator::{Operator, PASSWORD, PATIENCE, USER, ipmi, ipmitool, secret};

const EMULATION: &str = "mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02 persist_sdr
mc_enable 0x20
";

struct IpmiSim {
    port: u16,
    _process: Process,
    folder: Scratch,
}

impl IpmiSim {
    fn start() -> Self {
        let (folder, port) = (Scratch::new("ipmi-sim"), free_port());
        let script = repository().join("tests/lab/bmc/chassis");
        folder.write("commands", "power 0\n");
        let config = format!(
            r#"name "test"
            set_working_mc 0x20
              startlan 1
                addr 127.0.0.1 {port}
                priv_limit admin
                allowed_auths_admin none md5
                guid a123456789abcdefa123456789abcdef
              endlan
              chassis_control "{}"
              user 2 true "{USER}" "{PASSWORD}" admin 10 none md5
            "#,
            script.display()
        );
        let mut command = Command::new(tool("ipmi_sim"));
        command.arg("-c").arg(folder.write("lan.conf", config));
        command.arg("-f").arg(folder.write("sim.emu", EMULATION));
        command.args(["-s", ".", "-n"]).current_dir(folder.path());
        let mut process = Process::spawn("ipmi_sim", &command, folder.join("log"));
        wait_until("ipmi_sim answers", PATIENCE, || {
            process.assert_running();
            ipmitool(None, port, "-C3 power status").into_result()
        });
        Self {
            port,
            _process: process,
            folder,
        }
    }

    /// What has been done to the machine since it was found off.
    fn actions(&self) -> String {
        let commands = fs::read_to_string(self.folder.join("commands")).unwrap();
        commands.lines().skip(1).collect::<Vec<_>>().join(", ")
    }
}

#[test]
fn ipmi_sim_is_taken_through_every_action() {
    let bmc = IpmiSim::start();
    let operator = Operator::with(ipmi(bmc.port, json!({})));
    assert_eq!(operator.power("status"), "off");
    assert_eq!(operator.power("on"), "on");
    assert_eq!(operator.power("on"), "on");
    assert_eq!(operator.power("off"), "off");
    assert_eq!(operator.power("pxe"), "on");
    assert_eq!(operator.power("cycle"), "on");
    assert_eq!(
        bmc.actions(),
        "power 1, power 0, boot pxe, power 1, power 0, power 1"
    );
}

#[test]
fn ipmi_sim_never_runs_out_of_sessions() {
    let bmc = IpmiSim::start();
    let right = Operator::with(ipmi(bmc.port, json!({})));
    let wrong = Operator::with(ipmi(bmc.port, json!({"passFrom": secret("wrong")})));
    // It has 63.
    for _ in 0..70 {
        wrong.assert_refused("status", "wrong password");
        assert_eq!(right.power("status"), "off");
    }
}

#[test]
fn ipmi_sim_needs_a_known_user() {
    let bmc = IpmiSim::start();
    let operator = Operator::with(ipmi(bmc.port, json!({"user": "nobody"})));
    operator.assert_refused("on", "the user is unknown");
}

/// It binds every address, so it stays in a namespace, where it can also have the default port.
struct Pyghmi {
    process: Process,
    namespace: Namespace,
    _folder: Scratch,
}

impl Pyghmi {
    fn start() -> Self {
        let (folder, namespace) = (Scratch::new("pyghmi"), Namespace::create());
        let command = namespace.command(tool("fakebmc"));
        let process = Process::spawn("fakebmc", &command, folder.join("log"));
        let mut bmc = Self {
            process,
            namespace,
            _folder: folder,
        };
        wait_until("fakebmc answers", PATIENCE, || {
            bmc.process.assert_running();
            bmc.ipmitool("power status")
        });
        bmc
    }

    fn ipmitool(&self, arguments: &str) -> Result<String, String> {
        let arguments = format!("-C3 -P password {arguments}");
        ipmitool(Some(&self.namespace), 623, &arguments).into_result()
    }

    fn operator(&self, endpoint: &str, user: &str, password: &str) -> Operator<'_> {
        let spec = json!({"bmc": {"endpoint": endpoint, "user": user, "pass": password}});
        Operator::with(spec).inside(&self.namespace)
    }
}

#[test]
fn pyghmi_is_taken_through_every_action() {
    let bmc = Pyghmi::start();
    let operator = bmc.operator("localhost", "admin", "password");
    assert_eq!(operator.power("status"), "off");
    assert_eq!(operator.power("on"), "on");
    // It has no power cycle, so these two take a reset.
    assert_eq!(operator.power("cycle"), "on");
    assert_eq!(operator.power("pxe"), "on");
    assert!(
        bmc.ipmitool("chassis bootparam get 5")
            .unwrap()
            .contains("Force PXE")
    );
    assert_eq!(operator.power("off"), "off");
    assert_eq!(
        bmc.ipmitool("power status").unwrap(),
        "Chassis Power is off\n"
    );
}

#[test]
fn pyghmi_is_none_the_worse_for_failed_logins() {
    let bmc = Pyghmi::start();
    let operator = |user, password| bmc.operator("127.0.0.1", user, password);
    operator("admin", PASSWORD).assert_refused("status", "wrong password");
    operator("nobody", PASSWORD).assert_refused("status", "unknown user; check spec.bmc.user");
    assert_eq!(operator("admin", "password").power("status"), "off");
    assert!(!bmc.process.log().contains("Traceback"));
}
