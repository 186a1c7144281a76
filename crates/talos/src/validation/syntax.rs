//! The kinds of value that rules name in words, such as `a CIDR`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::Engine as _;
use base64::engine::{GeneralPurpose, general_purpose};
use ipnet::IpNet;
use ironwake_yaml::Meaning;

use super::structure;
use super::url::{Url, is_made_of};
use super::values::{Subject, bytes, number, prefix};
use crate::{Version, tree};

/// Its words in a rule, its check, and a hint for a message.
pub struct Syntax(&'static str, Check, &'static str);

enum Check {
    Text(fn(&str) -> bool),
    Tree(fn(Subject) -> bool),
}

impl Syntax {
    /// The error is a hint, if there is one.
    pub fn check(&self, subject: Subject) -> Result<(), Option<&'static str>> {
        let Self(_, check, hint) = self;
        let passes = match check {
            Check::Text(check) => subject.node.scalar().is_some_and(|it| check(it.text())),
            Check::Tree(check) => check(subject),
        };
        (passes.then_some(())).ok_or(Some(*hint).filter(|it| !it.is_empty()))
    }
}

pub fn named(words: &str) -> Option<&'static Syntax> {
    SYNTAXES.iter().find(|syntax| syntax.0 == words)
}

use Check::{Text, Tree};

#[rustfmt::skip]
static SYNTAXES: &[Syntax] = &[
    Syntax("text", Tree(|it| it.node.scalar().is_some()), ""),
    Syntax("a map", Tree(|it| tree::is_map(it.node)), ""),
    Syntax("a map or null", Tree(|it| tree::is_map(it.node) || it.node.is_null()), ""),
    Syntax("a list", Tree(|it| tree::is_list(it.node)), ""),
    Syntax("a whole number", Tree(is_whole_number), "write it without quotes or a sign"),
    Syntax("more than spaces", Text(|it| !it.trim().is_empty()), ""),

    Syntax("an IP address", Text(|it| address(it).is_some()), "write it as 192.0.2.1"),
    Syntax("an IP address without a zone", Text(is_plain_address), "write it as 192.0.2.1"),
    Syntax("an IPv4 address", Text(|it| it.parse::<Ipv4Addr>().is_ok()), "write it as 192.0.2.1"),
    Syntax("the unspecified address", Text(is_unspecified), ""),
    Syntax("a CIDR", Text(|it| prefix(it).is_some()), "write it as 192.0.2.1/24"),
    Syntax("an address or a CIDR", Text(|it| is_plain_address(it) || prefix(it).is_some()), "write it as 192.0.2.1/24"),
    Syntax("a subnet filter", Text(is_subnet_filter), "write it as 192.0.2.0/24, or as '!192.0.2.1' to leave one out"),
    Syntax("a network", Text(|it| network(it).is_some()), "write it as 192.0.2.0/24, with no host bits"),
    Syntax("a network of 16 addresses or more", Text(|it| network(it).is_some_and(|it| host_bits(it) >= 4)), "write it as 10.244.0.0/16, with no host bits"),
    Syntax("no larger than /12 in IPv4, or /108 in IPv6", Text(|it| prefix(it).is_none_or(|it| host_bits(it) <= 20)), ""),
    Syntax("HOST:PORT", Text(|it| split_port(it).is_some()), "write it as 192.0.2.1:8080, with no scheme"),
    Syntax("a host with a port", Text(is_host_with_port), "write it as peer.example.com:51820"),
    Syntax("an IP address with a port", Text(is_address_with_port), "write it as 192.0.2.1:51820"),
    Syntax("a port or a range of ports", Tree(|it| structure::ports(it.node).is_some()), "write it as 443 or 8000-8080, without quotes"),
    Syntax("a routing table", Text(is_routing_table), "write main, local, default or a number up to 252"),
    Syntax("a priority", Text(is_priority), "write a number other than 0, 32500, 32766 and 32767"),
    Syntax("bytes in hex", Text(is_hex), "write it as 02:00:5e:00:53:01"),
    Syntax("the name of a link", Text(is_link_name), "it has at most 15 bytes, and no space, slash or colon"),
    Syntax("a name with at most a closing %d", Text(|it| it.split_once('%').is_none_or(|(head, tail)| !head.is_empty() && tail == "d")), "write it as net0 or net%d"),

    Syntax("a URL", Text(|it| Url::parse(it).is_some()), "write it as SCHEME://HOST:PORT"),
    Syntax("a URL with a host", Text(is_endpoint), "write it as https://HOST:PORT"),
    Syntax("a URL with brackets around IPv6", Text(has_brackets), "write it as https://[2001:db8::1]:443"),
    Syntax("a URL without a path", Text(is_bare_url), "write it as https://HOST"),
    Syntax("a hostname", Text(is_hostname), "it has 1 to 63 characters before its first dot, and at most 253 in all"),
    Syntax("a DNS name", Text(is_dns_name), "write it as cluster.local"),

    Syntax("a Kubernetes name", Text(is_subdomain), "use lower-case letters, digits, hyphens and dots"),
    Syntax("a Kubernetes key", Text(is_qualified_name), "write it as rack or example.com/rack, with at most 63 characters after the slash"),
    Syntax("a label value", Text(is_label_value), "use at most 63 letters, digits, hyphens, underscores and dots, with a letter or digit at each end"),
    Syntax("a taint", Text(is_taint), "write it as VALUE:EFFECT or EFFECT, which is NoSchedule, PreferNoSchedule or NoExecute"),
    Syntax("an image with a version tag", Text(|it| kubernetes_version(it).is_some()), "end it with a tag such as :v1.34.1"),
    Syntax("an image", Text(is_image), "write it as registry.example.com/name:tag"),

    Syntax("a size", Text(|it| bytes(it).is_some()), "write it as 10GiB or 500MB"),
    Syntax("a size, of either sign", Text(|it| bytes(unsigned(it)).is_some()), "write it as 10GiB or 500MB"),
    Syntax("a size or a percentage", Text(is_size_or_share), "write it as 10GiB or 50%"),
    Syntax("a size or a percentage, of either sign", Text(|it| is_size_or_share(unsigned(it))), "write it as 10GiB, 50% or -10GiB"),
    Syntax("a size condition", Text(is_size_condition), "write it as '>= 100GB'"),
    Syntax("a number of millicores", Text(|it| it.strip_suffix('m').and_then(number::<u64>).is_some_and(|it| it > 0)), "write it as 1500m"),

    Syntax("base64", Text(|it| decode(it).is_some()), "encode it with `base64 -w0`"),
    Syntax("32 bytes in base64", Text(|it| decode(it).is_some_and(|it| it.len() == 32)), ""),
    Syntax("PEM", Text(|it| pem(it).next().is_some()), PEM_HINT),
    Syntax("PEM with only certificates", Text(|it| pem(it).next().is_some() && pem(it).all(|(label, _)| label == "CERTIFICATE")), PEM_HINT),
    Syntax("PEM with a certificate", Text(|it| pem(it).any(|(label, der)| label == "CERTIFICATE" && is_der(&der))), PEM_HINT),
    Syntax("PEM with a private key", Text(|it| pem(it).any(|(label, der)| label.ends_with("PRIVATE KEY") && is_der(&der))), PEM_HINT),
    Syntax("PEM with a key in PKCS#8", Text(|it| pem(it).any(|(label, der)| matches!(label, "PRIVATE KEY" | "ED25519 PRIVATE KEY") && is_der(&der))), "convert it with `openssl pkcs8 -topk8 -nocrypt`"),

    Syntax("made of letters, digits or hyphens", Text(|it| is_made_of(it, "-")), ""),
    Syntax("made of letters, digits, hyphens or underscores", Text(|it| is_made_of(it, "-_")), ""),
    Syntax("made of lower-case letters, digits or hyphens", Text(|it| is_made_of(it, "-") && !has_capitals(it)), ""),
    Syntax("the name of a variable", Text(|it| it.starts_with(|c: char| !c.is_ascii_digit()) && is_made_of(it, "_")), "use letters, digits and underscores, and no digit first"),
    Syntax("a capability without CAP_", Text(is_capability), "write it as NET_ADMIN"),
    Syntax("KEY=VALUE", Text(|it| it.contains('=')), ""),
    Syntax("an absolute path", Text(|it| it.starts_with('/')), ""),
    Syntax("a path below /etc", Text(is_local_path), "write it as nfsmount.conf, with no slash or dot first"),

    Syntax("a selector with a field", Tree(structure::selects_something), "add hardwareAddr, busPath, driver or physical"),
    Syntax("sized up to the last one", Tree(structure::only_last_is_unsized), "a partition without a size takes the rest of the disk"),
    Syntax("within 256 KiB", Tree(structure::fits_annotations), ""),
    Syntax("free of links with two masters", Tree(structure::links_have_one_master), "list each link in one bond or bridge"),
    Syntax("free of overlapping ports", Tree(structure::ports_are_apart), "list each port once, and a range's lower port first"),
    Syntax("free of overlapping prefixes", Tree(structure::prefixes_are_apart), ""),
    Syntax("free of cycles", Tree(structure::containers_can_start), ""),
    Syntax("one subnet for each IP family at most", Tree(structure::families_differ), ""),
    Syntax("as large as a node's subnet, or up to 16 bits larger", Tree(structure::fits_node_subnets), "see nodeCIDRMaskSizeIPv4 and nodeCIDRMaskSizeIPv6, which are 24 and 64 unless set"),
];

const PEM_HINT: &str = "write the text from -----BEGIN to the last -----, not in base64";

fn is_whole_number(subject: Subject) -> bool {
    let meaning = subject.node.scalar().map(|it| it.meaning());
    matches!(meaning, Some(Meaning::Integer(0..)))
}

fn has_capitals(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_uppercase())
}

/// An IPv6 address may have a zone.
fn address(text: &str) -> Option<IpAddr> {
    match text.split_once('%') {
        Some((_, "")) => None,
        Some((address, _)) => address.parse::<Ipv6Addr>().ok().map(IpAddr::from),
        None => text.parse().ok(),
    }
}

fn is_plain_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

fn is_unspecified(text: &str) -> bool {
    (text.split('/').next().and_then(address)).is_some_and(|it| it.is_unspecified())
}

fn network(text: &str) -> Option<IpNet> {
    prefix(text).filter(|it| *it == it.trunc())
}

fn host_bits(network: IpNet) -> u8 {
    network.max_prefix_len() - network.prefix_len()
}

fn is_subnet_filter(text: &str) -> bool {
    let text = text.strip_prefix('!').unwrap_or(text);
    address(text).is_some() || prefix(text).is_some()
}

fn split_port(text: &str) -> Option<(&str, &str)> {
    let (host, port) = text.rsplit_once(':')?;
    let bracketed = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let host = bracketed.or(Some(host).filter(|it| !it.contains(':')))?;
    (![host, port].iter().any(|it| it.contains(['[', ']']))).then_some((host, port))
}

fn is_host_with_port(text: &str) -> bool {
    split_port(text).is_some_and(|(host, _)| !host.contains(':') || address(host).is_some())
}

fn is_address_with_port(text: &str) -> bool {
    split_port(text).is_some_and(|(host, port)| {
        number::<u16>(port).is_some()
            && address(host).is_some_and(|it| it.is_ipv6() == text.starts_with('['))
    })
}

fn is_routing_table(text: &str) -> bool {
    let is_named = |name: &&str| name.eq_ignore_ascii_case(text);
    ["unspec", "default", "main", "local"].iter().any(is_named)
        || (!text.starts_with('0') && number::<u8>(text).is_some_and(|it| it <= 252))
}

fn is_priority(text: &str) -> bool {
    number::<u32>(text).is_some_and(|it| ![0, 32500, 32766, 32767].contains(&it))
}

fn is_hex(text: &str) -> bool {
    let digits = text.replace(':', "");
    digits.len().is_multiple_of(2) && digits.bytes().all(|it| it.is_ascii_hexdigit())
}

fn is_link_name(text: &str) -> bool {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '/' | ':');
    text.len() <= 15 && !matches!(text, "." | "..") && !text.contains(is_odd)
}

fn is_endpoint(text: &str) -> bool {
    Url::parse(text).is_some_and(|url| {
        !url.host.is_empty()
            && (url.authority.matches(':').count() <= 2 || url.authority.starts_with('['))
            && (url.port.is_empty() || number::<u16>(url.port).is_some_and(|port| port > 0))
    })
}

/// Go asks for them only in HTTP.
fn has_brackets(text: &str) -> bool {
    Url::parse(text).is_none_or(|url| {
        let is_http = matches!(url.scheme.to_ascii_lowercase().as_str(), "http" | "https");
        !is_http || !url.host.contains(':') || url.authority.starts_with('[')
    })
}

fn is_bare_url(text: &str) -> bool {
    Url::parse(text)
        .is_some_and(|url| matches!(url.path, "" | "/") && (!url.scheme.is_empty() || text == "/"))
}

fn is_hostname(text: &str) -> bool {
    let first = text.split('.').next().unwrap_or_default();
    text.len() <= 253 && (1..=63).contains(&first.len())
}

fn is_dns_name(text: &str) -> bool {
    let is_label = |it: &str| (1..=63).contains(&it.len()) && !it.starts_with('-');
    let mut labels = text.strip_suffix('.').unwrap_or(text).split('.');
    text.replace('.', "").len() <= 255 && is_made_of(text, "_-.") && labels.all(is_label)
}

/// With a letter or a digit at each end.
fn is_name(text: &str, others: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_end) && text.ends_with(is_end) && is_made_of(text, others)
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && !has_capitals(text) && text.split('.').all(|it| is_name(it, "-"))
}

fn is_qualified_name(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(domain) && !name.is_empty() && is_label_value(name)
}

fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_name(text, "-_."))
}

fn is_taint(text: &str) -> bool {
    let (value, effect) = text.split_once(':').unwrap_or(("", text));
    is_label_value(value) && matches!(effect, "NoSchedule" | "PreferNoSchedule" | "NoExecute")
}

pub fn kubernetes_version(image: &str) -> Option<Version> {
    let tag = image.rsplit_once(":v")?.1.split('@').next()?;
    let short = || Some(Version::new(number(tag)?, 0));
    // Only a whole version may have a suffix such as `-fat`.
    let is_sound = |it: &Version| it.patch.is_some() || !tag.contains(['-', '+']);
    Version::parse(tag).filter(is_sound).or_else(short)
}

fn is_image(text: &str) -> bool {
    let (name, digest) = text.split_once('@').unzip();
    let name = name.unwrap_or(text);
    let is_digest =
        |it: &str| (it.strip_prefix("sha256:")).is_some_and(|it| it.len() == 64 && is_hex(it));
    let path = match name.split_once('/') {
        Some((registry, path)) if registry.contains(['.', ':']) => path,
        _ => name,
    };
    let (path, tag) = path.rsplit_once(':').unwrap_or((path, ""));
    digest.is_none_or(is_digest)
        && is_made_of(tag, "_-.")
        && path.len() >= 2
        && is_made_of(path, "_-./")
        && !has_capitals(path)
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix('-').unwrap_or(text)
}

fn is_size_or_share(text: &str) -> bool {
    match text.strip_suffix('%') {
        Some(share) => (share.parse()).is_ok_and(|it: f64| (0.0..=100.0).contains(&it)),
        None => bytes(text).is_some(),
    }
}

fn is_size_condition(text: &str) -> bool {
    let text = text.trim();
    let size = ([">=", "<=", "==", ">", "<"].iter()).find_map(|sign| text.strip_prefix(sign));
    bytes(size.unwrap_or(text).trim()).is_some()
}

/// Go skips line breaks, and does not mind stray bits in the last digit.
fn decode(text: &str) -> Option<Vec<u8>> {
    const ENGINE: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        general_purpose::PAD.with_decode_allow_trailing_bits(true),
    );
    match text.contains(['\r', '\n']) {
        true => ENGINE.decode(text.replace(['\r', '\n'], "")).ok(),
        false => ENGINE.decode(text).ok(),
    }
}

/// The label and the bytes of each block. Talos has labels of its own, which PEM libraries skip.
fn pem(text: &str) -> impl Iterator<Item = (&str, Vec<u8>)> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        let (body, _) = rest.split_once(&format!("\n-----END {label}-----"))?;
        Some((label, decode(&body.replace([' ', '\t'], ""))?))
    })
}

/// Whether it is one whole sequence, as a certificate or a key that has lost no line is.
fn is_der(bytes: &[u8]) -> bool {
    match bytes {
        [0x30, 0x82, high, low, rest @ ..] => {
            rest.len() == usize::from(u16::from_be_bytes([*high, *low]))
        }
        [0x30, 0x81, length, rest @ ..] | [0x30, length, rest @ ..] => {
            rest.len() == usize::from(*length)
        }
        _ => false,
    }
}

fn is_capability(text: &str) -> bool {
    let is_sound = text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    is_sound && !text.is_empty() && !text.starts_with("CAP_")
}

fn is_local_path(text: &str) -> bool {
    let depth = text.split('/').try_fold(0_usize, |depth, part| match part {
        ".." => depth.checked_sub(1),
        "" | "." => Some(depth),
        _ => Some(depth + 1),
    });
    depth.is_some() && !text.starts_with(['/', '.'])
}
