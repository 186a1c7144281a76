//! Finds Environments, and holds the built-in one.

use std::sync::Arc;

use crate::api::{Asset, DEFAULT_ENVIRONMENT, Environment, EnvironmentSpec, Fleet, Kernel, Kind};

const RELEASE: &str = "https://github.com/siderolabs/talos/releases/download/v1.12.6";

/// Talos refuses to run without `talos.platform`, `slab_nomerge` and `pti`.
const ARGS: [&str; 8] = [
    "talos.platform=metal",
    "console=tty0",
    "console=ttyS0",
    "init_on_alloc=1",
    "slab_nomerge",
    "pti=on",
    "consoleblank=0",
    "printk.devkmsg=on",
];

/// What the Environment `default` is until an operator changes it.
pub fn built_in() -> EnvironmentSpec {
    let asset = |file: &str| Asset {
        url: format!("{RELEASE}/{file}"),
        sha512: String::new(),
    };
    EnvironmentSpec {
        kernel: Kernel {
            asset: asset("vmlinuz-amd64"),
            args: ARGS.map(str::to_owned).into(),
        },
        initrd: asset("initramfs-amd64.xz"),
    }
}

pub fn named(fleet: &Fleet, name: &str) -> Option<Arc<Environment>> {
    let is_unreadable = fleet.malformed.contains_key(&Kind::Environment.named(name));
    fleet.environments.get(name).cloned().or_else(|| {
        (name == DEFAULT_ENVIRONMENT && !is_unreadable).then(|| {
            let mut environment = Environment::default();
            environment.metadata.name = name.to_owned();
            environment.spec = built_in();
            Arc::new(environment)
        })
    })
}

/// Whether the Environment says where the config is, so that no token can be added.
pub fn fixes_config_url(environment: &Environment) -> bool {
    (environment.spec.kernel.args.iter())
        .flat_map(|arg| arg.split_whitespace())
        .any(|arg| arg.starts_with("talos.config="))
}
