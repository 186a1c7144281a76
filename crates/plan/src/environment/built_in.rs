//! What the Environment `default` is until an operator changes it.

use std::sync::{Arc, LazyLock};

use ironwake_api::{
    Asset, BUILT_IN_ANNOTATION, DEFAULT_ENVIRONMENT, Environment, EnvironmentSpec, Kernel,
    TalosRelease,
};

const VERSION: &str = "v1.13.9";

/// A store from the first release has these, and keeps them: its nodes run that version, and a site
/// with no internet has only those files.
const FIRST_FOLDER: &str = "https://github.com/siderolabs/talos/releases/download/v1.12.6";
const FIRST_KERNEL: &str = "vmlinuz-amd64";
const FIRST_ARGS: &str = "talos.platform=metal console=tty0 console=ttyS0 init_on_alloc=1 \
    slab_nomerge pti=on consoleblank=0 printk.devkmsg=on";

pub fn built_in() -> Arc<Environment> {
    static BUILT_IN: LazyLock<Arc<Environment>> = LazyLock::new(|| {
        let mut environment = Environment::default();
        environment.metadata.name = DEFAULT_ENVIRONMENT.to_owned();
        (environment.metadata.annotations).insert(BUILT_IN_ANNOTATION.into(), VERSION.into());
        environment.spec.talos = Some(TalosRelease {
            version: VERSION.to_owned(),
            ..TalosRelease::default()
        });
        Arc::new(environment)
    });
    BUILT_IN.clone()
}

/// Each that a store may hold without anyone having written it.
pub fn built_in_specs() -> [EnvironmentSpec; 2] {
    let asset = |file: &str| Asset {
        url: format!("{FIRST_FOLDER}/{file}"),
        sha512: String::new(),
    };
    let first = EnvironmentSpec {
        kernel: Kernel {
            asset: asset(FIRST_KERNEL),
            args: FIRST_ARGS.split(' ').map(str::to_owned).collect(),
        },
        initrd: asset("initramfs-amd64.xz"),
        ..EnvironmentSpec::default()
    };
    [built_in().spec.clone(), first]
}

/// Whether it would fetch from a host that the operator did not name.
pub fn is_built_in(environment: &Environment) -> bool {
    let spec = &environment.spec;
    let has_first_files = || {
        let [_, first] = built_in_specs().map(|spec| super::assets(&spec));
        spec.talos.is_none() && (super::assets(spec).iter()).any(|file| first.contains(file))
    };
    environment.name() == DEFAULT_ENVIRONMENT
        && (environment.has_built_in_release() || has_first_files())
}

pub(super) fn has_first_kernel(spec: &EnvironmentSpec) -> bool {
    let Asset { url, sha512 } = &spec.kernel.asset;
    url.rsplit_once('/') == Some((FIRST_FOLDER, FIRST_KERNEL)) && sha512.is_empty()
}
