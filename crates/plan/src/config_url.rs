//! How a config reaches Talos, and what follows from an Environment that says so itself.

use ironwake_api::{Environment, EnvironmentSpec, Way};
use ironwake_talos::Version;

use crate::{ConfigAccess, Policy, environment};

pub const ARG: &str = "talos.config=";
pub const PATH: &str = "/configdata";
const REMEDY: &str =
    "remove talos.config so that a token is used, or give `serve` --config-access=open";
/// The first release that can be made to ask before it reads a file.
const EMBEDS: Version = Version::new(1, 6);
/// The first that takes a trusted certificate on its command line.
const TRUSTS: Version = Version::new(1, 11);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// In the initramfs that the agent loads.
    Embedded,
    /// A download with a token.
    Https,
    Http,
    /// The Environment's own `talos.config`.
    Own,
}

/// Where the release is unknown, a kexec that is wrong about it ends in a netboot, which suits any.
pub fn channel(policy: &Policy, spec: &EnvironmentSpec, way: Way) -> Channel {
    match (way, environment::version(spec)) {
        _ if is_kept(policy, spec) => Channel::Own,
        _ if policy.config_access == ConfigAccess::Open => Channel::Http,
        (Way::Kexec, version) if version.is_none_or(|it| it >= EMBEDS) => Channel::Embedded,
        (_, Some(version)) if version >= TRUSTS => Channel::Https,
        _ => Channel::Http,
    }
}

/// Talos takes the first.
pub(crate) fn url_in(args: &[String]) -> Option<&str> {
    let mut words = args.iter().flat_map(|arg| arg.split_whitespace());
    words.find_map(|word| word.strip_prefix(ARG))
}

/// Whether its own `talos.config` may send Talos to another server.
pub fn is_foreign(policy: &Policy, spec: &EnvironmentSpec) -> bool {
    let is_ours = |url: &str| {
        (policy.base_urls.iter()).any(|base| url.starts_with(&[base.as_str(), PATH].concat()))
    };
    url_in(&spec.kernel.args).is_some_and(|url| !is_ours(url))
}

/// Whether Talos gets the Environment's own `talos.config`. One that names this server means the
/// same as none, and so gives way to a channel that keeps the config secret.
pub fn is_kept(policy: &Policy, spec: &EnvironmentSpec) -> bool {
    match policy.config_access {
        ConfigAccess::Open => url_in(&spec.kernel.args).is_some(),
        ConfigAccess::Token => is_foreign(policy, spec),
    }
}

/// What an operator should know before a machine boots it. It continues a sentence about the
/// Environment.
pub fn caveat(environment: &Environment) -> Option<String> {
    Some(
        match url_in(&environment.spec.kernel.args)?.contains(PATH) {
            true => format!(
                "sets talos.config. Unless that has the very address that `serve` gives machines, \
                 a request for the config has no token and is known by its address. Machines that \
                 share one, as behind NAT or a Kubernetes Service, then get 403: {REMEDY}"
            ),
            false => "sets talos.config to another server, so its machines get nothing of their \
                  claim's config, patches, install disk or address: remove talos.config if they \
                  should"
                .to_owned(),
        },
    )
}
