use super::*;
use crate::{InstallPart, Shown};

const BASE: &str = "machine:
  certSANs: [a]
  install: {disk: /dev/sda}
  kubelet: {image: k, extraArgs: {v: '1'}}
  network: {interfaces: [{interface: eth0, mtu: 1500}]}
cluster: {network: {podSubnets: [a]}}";

fn writes(patch: &str) -> Vec<Write> {
    apply(&mut config(BASE), patch)
}

#[test]
fn each_write_names_a_field_and_both_values() {
    for (patch, expected) in [
        (
            "machine: {install: {disk: /dev/sda, image: ''}}",
            "machine.install.disk: /dev/sda > /dev/sda",
        ),
        ("machine: {certSANs: [b]}", "machine.certSANs: [a] + [b]"),
        (
            "[{op: add, path: /machine/certSANs/-, value: b}]",
            "machine.certSANs: [a] + [b]",
        ),
        (
            "cluster: {network: {podSubnets: [b]}}",
            "cluster.network.podSubnets: [a] > [b]",
        ),
        (
            "machine: {nodeLabels: {a.b/c: ''}}",
            r#"machine.nodeLabels["a.b/c"]: - > """#,
        ),
        ("machine: {time: {$patch: delete}}", "machine.time: - > -"),
        (
            "[{op: replace, path: /machine/network/interfaces/0/mtu, value: 9000}]",
            "machine.network.interfaces[interface=eth0].mtu: 1500 > 9000",
        ),
        (
            "[{op: add, path: /machine/kubelet, value: {image: j}}]",
            "machine.kubelet.extraArgs.v: 1 > -; machine.kubelet.image: k > j",
        ),
        (
            &extra("LinkConfig", "name: e, up: yes"),
            "LinkConfig[e].up: - > true",
        ),
    ] {
        let side = |value: &Option<Shown>| value.as_ref().map_or("-".to_owned(), Shown::to_string);
        let describe = |it: &Write| {
            let sign = if it.appends { '+' } else { '>' };
            format!("{}: {} {sign} {}", it.field, side(&it.old), side(&it.new))
        };
        assert_eq!(
            Vec::from_iter(writes(patch).iter().map(describe)).join("; "),
            expected
        );
    }
}

#[test]
fn patches_conflict_when_their_order_decides_a_value() {
    let interface = |fields| format!("machine: {{network: {{interfaces: [{{{fields}}}]}}}}");
    let argument = "machine: {kubelet: {extraArgs: {v: 2}}}";
    for (first, second, expected) in [
        (argument, "machine: {kubelet: {extraArgs: {v: 3}}}", true),
        (argument, "machine: {kubelet: {extraArgs: {vv: 3}}}", false),
        (
            argument,
            "[{op: add, path: /machine/kubelet/extraArgs/v, value: 2}]",
            false,
        ),
        (argument, "machine: {kubelet: {$patch: delete}}", true),
        (
            "machine: {time: {servers: [a]}}",
            "machine: {time: {servers: [b]}}",
            false,
        ),
        (
            "machine: {time: {servers: [a]}}",
            "machine: {time: {$patch: delete}}",
            true,
        ),
        (
            "machine: {time: {}}",
            "machine: {time: {disabled: true}}",
            false,
        ),
        (
            "machine: {certSANs: [b]}",
            "[{op: add, path: /machine/certSANs, value: [c]}]",
            true,
        ),
        (
            "machine: {install: {wipe: yes}}",
            "machine: {install: {wipe: true}}",
            false,
        ),
        (
            &interface("interface: eth0, mtu: 1"),
            &interface("interface: eth0, mtu: 2"),
            true,
        ),
        (
            &interface("interface: eth1, mtu: 1"),
            &interface("interface: eth2, mtu: 2"),
            false,
        ),
        (
            &extra("LinkConfig", "name: e, mtu: 1"),
            &extra("LinkConfig", "name: e, $patch: delete"),
            true,
        ),
        (
            &extra("LinkConfig", "name: e"),
            &extra("LinkConfig", "name: e, mtu: 1"),
            false,
        ),
    ] {
        for (first, second) in [(first, second), (second, first)] {
            let mut config = config(BASE);
            let (earlier, later) = (apply(&mut config, first), apply(&mut config, second));
            let found = later
                .iter()
                .any(|it| earlier.iter().any(|other| it.conflicts_with(other)));
            assert_eq!(found, expected, "{first}, then {second}");
        }
    }
}

#[test]
fn a_write_tells_how_it_names_the_install_disk() {
    let expression = |text| {
        extra(
            "UnattendedInstallConfig",
            &format!("provisioning: {{diskSelector: {{match: {text}}}}}"),
        )
    };
    for (patch, expected) in [
        (
            "machine: {install: {disk: /dev/sda}}",
            Some(InstallPart::Device),
        ),
        (
            "[{op: add, path: /machine/install, value: {disk: /dev/sdb}}]",
            Some(InstallPart::Device),
        ),
        (
            "machine: {install: {diskSelector: {}}}",
            Some(InstallPart::Selector),
        ),
        (
            "machine: {install: {diskSelector: {type: ssd}}}",
            Some(InstallPart::Selector),
        ),
        (
            "machine: {install: {disk: {$patch: delete}, wipe: true}}",
            None,
        ),
        (
            &expression("disk.dev_path == '/dev/sda'"),
            Some(InstallPart::Device),
        ),
        (&expression("disk.rotational"), Some(InstallPart::Selector)),
    ] {
        assert_eq!(
            writes(patch).iter().find_map(Write::install_part),
            expected,
            "{patch}"
        );
    }
}
