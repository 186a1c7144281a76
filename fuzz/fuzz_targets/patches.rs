//! Any patch applies or changes nothing, and any result can be judged and shown.
#![no_main]

use ironwake_talos::{Config, Extent, Patch, Version};

const BASE: &str = "
version: v1alpha1
machine:
  type: worker
  install: {disk: /dev/sda}
  network:
    interfaces: [{interface: eth0, addresses: [192.0.2.2/24]}]
cluster:
  controlPlane: {endpoint: 'https://192.0.2.1:6443'}
---
apiVersion: v1alpha1
kind: HostnameConfig
auto: stable
";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(patch) = Patch::parse(text) else {
        return;
    };
    let mut config = Config::parse(BASE).unwrap();
    let before = config.to_yaml();
    if config.apply(&patch).is_err() {
        assert_eq!(config.to_yaml(), before);
        return;
    }
    std::hint::black_box((
        config.faults(Some(Version::new(1, 13)), Extent::Whole),
        config.redacted().to_yaml(),
        config.fields(),
    ));
});
