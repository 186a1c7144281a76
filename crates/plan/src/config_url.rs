//! What follows from an Environment that says itself where Talos finds its config.

use ironwake_api::Environment;

const ARG: &str = "talos.config=";
pub(crate) const PATH: &str = "/configdata";
const REMEDY: &str =
    "remove talos.config so that a token is used, or give `serve` --config-access=open";

/// Talos takes the first.
pub(crate) fn url_in(args: &[String]) -> Option<&str> {
    let mut words = args.iter().flat_map(|arg| arg.split_whitespace());
    words.find_map(|word| word.strip_prefix(ARG))
}

/// Whether these arguments may send Talos to a server other than the one at `base`.
pub fn is_foreign(args: &[String], base: &str) -> bool {
    url_in(args).is_some_and(|url| !url.starts_with(&[base, PATH].concat()))
}

/// What an operator should know before a machine boots it. It continues a sentence about the
/// Environment.
pub fn caveat(environment: &Environment) -> Option<String> {
    Some(
        match url_in(&environment.spec.kernel.args)?.contains(PATH) {
            true => format!(
                "sets talos.config, so a request for the config has no token and is known by its \
             address. Machines that share one, as behind NAT or a Kubernetes Service, get 403: \
             {REMEDY}"
            ),
            false => "sets talos.config to another server, so its machines get nothing of their \
                  claim's config, patches, install disk or address: remove talos.config if they \
                  should"
                .to_owned(),
        },
    )
}
