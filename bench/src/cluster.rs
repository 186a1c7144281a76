//! A cluster of stand-in nodes: how fast a change reaches them, and what watching them costs.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use ironwake_lab::{Output, deaf, run, run_with_stdin, tool, wait_until};
use ironwake_nodes::{Generated, Machine, Nodes, SUBNET, VIP};
use serde_json::{Value, json};

use crate::harness::{Bench, Row, Sample, Serve, Target};

const PATIENCE: Duration = Duration::from_secs(600);
/// Two whole rounds of looks at the nodes.
const WATCHED: Duration = Duration::from_secs(60);
const FIRST: u16 = 11;

/// One control-plane node and its workers, from talosctl, which a TalosCluster has taken over.
struct Site<'a> {
    bench: &'a Bench,
    serve: Serve,
    nodes: Nodes,
    generated: Generated,
    machines: Vec<Machine>,
    spec: Value,
}

impl<'a> Site<'a> {
    fn start(bench: &'a Bench, size: u16) -> Self {
        run(Command::new(tool("ip")).args(["address", "replace", SUBNET, "dev", "lo"])).success();
        let machines = Vec::from_iter((FIRST..FIRST + size).map(Machine::numbered));
        let addresses = Vec::from_iter(machines.iter().map(|it| it.address.to_string()));
        let any = json!({"name": "any"});
        let site = Self {
            serve: Serve::start(bench, &[]),
            nodes: Nodes::start_in_subnet(),
            generated: Generated::new(
                "home",
                "v1.13.9",
                &["--with-docs=false", "--with-examples=false"],
            ),
            spec: json!({
                "talos": {"version": "v1.13.9", "factory": "file:///nowhere"},
                "endpoint": format!("https://{VIP}:6443"),
                "secretsRef": {"name": "bundle"},
                "controlPlane": {"serverClassRef": any, "adopt": addresses[..1]},
                "workers": [{"name": "general", "serverClassRef": any, "adopt": addresses[1..]}],
                "rollout": {"maxUnavailable": 50, "minReadySeconds": 0},
            }),
            bench,
            machines,
        };
        for (position, machine) in site.machines.iter().enumerate() {
            let role = if position == 0 {
                "controlplane.yaml"
            } else {
                "worker.yaml"
            };
            site.nodes.boot(machine.clone(), &site.generated.read(role));
        }
        let bootstrap = ["bootstrap", "-e", &addresses[0], "-n", &addresses[0]];
        wait_until("etcd is bootstrapped", PATIENCE, || {
            site.generated.run(&bootstrap).into_result()
        });
        let texts = json!({"bundle": site.generated.read("secrets.yaml")});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bundle"}, "stringData": texts});
        site.ironwake("apply -f -", &secret).success();
        site.roll_out(&site.spec);
        site
    }

    fn ironwake(&self, line: &str, input: &Value) -> Output {
        let mut command = deaf(Command::new(&self.bench.binary));
        command
            .args(line.split(' '))
            .arg("--data-dir")
            .arg(self.serve.folder.join("data"));
        run_with_stdin(&mut command, &input.to_string())
    }

    fn roll_out(&self, spec: &Value) {
        let cluster = json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": "TalosCluster", "metadata": {"name": "home"}, "spec": spec});
        self.ironwake("apply -f -", &cluster).success();
        self.ironwake("wait home --timeout 10m", &Value::Null)
            .success();
    }

    /// Times `work`, which must apply a config with `text` in it to each node, once.
    fn change(&self, text: &str, work: impl FnOnce()) -> Sample {
        self.nodes.take_changes();
        let sample = Sample::of(self.serve.process.id(), work);
        assert_eq!(self.nodes.take_changes().len(), self.machines.len());
        assert!(
            self.machines
                .iter()
                .all(|it| self.nodes.config(it.address).contains(text))
        );
        sample
    }

    /// Each node's file is written beforehand, and is not timed.
    fn by_talosctl(&self, old: &str, new: &str) -> Sample {
        let file = |machine: &Machine| self.generated.path(&format!("{}.yaml", machine.address));
        for machine in &self.machines {
            fs::write(
                file(machine),
                self.nodes.config(machine.address).replace(old, new),
            )
            .expect("cannot write");
        }
        self.change(new, || {
            for machine in &self.machines {
                let (address, file) = (
                    machine.address.to_string(),
                    file(machine).display().to_string(),
                );
                (self.generated.run(&[
                    "apply-config",
                    "-m",
                    "no-reboot",
                    "-e",
                    &address,
                    "-n",
                    &address,
                    "-f",
                    &file,
                ]))
                .success();
            }
        })
    }
}

pub fn rollout(bench: &Bench) -> Vec<Row> {
    let site = Site::start(bench, 100);
    let cases = [
        (
            "A node label",
            "machine: {nodeLabels: {round: VALUE}}",
            Target::AtLeast(2.0),
        ),
        (
            "A sysctl, with `minReadySeconds: 0`,",
            "machine: {sysctls: {kernel.domainname: VALUE}}",
            Target::AtLeast(2.0),
        ),
    ];
    let mut spec = site.spec.clone();
    spec["rollout"]["maxUnavailable"] = json!(1);
    let mut row = |(what, patch, target): (&str, &str, Target)| {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for round in 0..bench.rounds {
            let [first, second] =
                ["by-ironwake", "by-talosctl"].map(|who| format!("{who}-{round}"));
            spec["strategicPatches"] = json!([patch.replace("VALUE", &first)]);
            ours.push(site.change(&first, || site.roll_out(&spec)));
            theirs.push(site.by_talosctl(&first, &second));
            // The spec catches up, or each node would have drifted.
            spec["strategicPatches"] = json!([patch.replace("VALUE", &second)]);
            site.roll_out(&spec);
        }
        let [ours, theirs] = [ours, theirs].map(|samples| Sample::median(&samples));
        Row {
            work: format!("{what} on 100 nodes, one at a time, from `apply` to the end of `wait`"),
            ours: ours.to_string(),
            beside: format!("a loop of `talosctl apply-config`: {:.2} s", theirs.wall),
            figure: theirs.wall / ours.wall,
            unit: "times as fast",
            target,
        }
    };
    cases.map(&mut row).into()
}

pub fn idle_nodes(bench: &Bench) -> Vec<Row> {
    let site = Site::start(bench, 1000);
    let written = || {
        let listed = site
            .ironwake("get all,secrets -o json", &Value::Null)
            .json();
        let versions = listed["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| &it["metadata"]["resourceVersion"]);
        versions
            .filter_map(|it| it.as_str()?.parse::<u32>().ok())
            .max()
            .expect("there are objects")
    };
    let mut last = 0;
    wait_until("the status of every Server is written", PATIENCE, || {
        thread::sleep(Duration::from_secs(5));
        std::mem::replace(&mut last, written()) == last
    });
    let sample = Sample::of(site.serve.process.id(), || thread::sleep(WATCHED));
    let row = |work: &str, figure, unit, most| Row {
        work: work.to_owned(),
        ours: sample.to_string(),
        beside: String::new(),
        figure,
        unit,
        target: Target::AtMost(most),
    };
    vec![
        row(
            "Watching 1,000 idle nodes (1 round)",
            100.0 * sample.cpu / sample.wall,
            "% of a core",
            5.0,
        ),
        row(
            "Writes to the store meanwhile",
            f64::from(written() - last),
            "writes",
            0.0,
        ),
    ]
}
