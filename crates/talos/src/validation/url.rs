//! URLs as Go reads them. It takes much that a browser's parser refuses or rewrites, such as
//! `example.com:6443`, which is a scheme and no host.

use std::net::Ipv6Addr;

#[derive(Default)]
pub struct Url<'a> {
    pub scheme: &'a str,
    /// The host and the port.
    pub authority: &'a str,
    pub host: &'a str,
    pub port: &'a str,
    pub path: &'a str,
}

impl<'a> Url<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        if text.contains(|c: char| c.is_ascii_control()) || !has_sound_escapes(fragment) {
            return None;
        }
        let is_scheme = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic()) && is_made_of(word, "+-.")
        };
        let (scheme, rest) = (text.split_once(':'))
            .filter(|(scheme, _)| is_scheme(scheme))
            .unwrap_or(("", text));
        let rest = rest.split('?').next()?;
        let mut url = Self {
            scheme,
            path: rest,
            ..Self::default()
        };
        match rest.strip_prefix("//") {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                url.path = path;
                url.read_authority(authority)?;
            }
            None if rest.starts_with('/') => {}
            None if !scheme.is_empty() => url.path = "",
            None if rest.split('/').next()?.contains(':') => return None,
            None => {}
        }
        has_sound_escapes(url.path).then_some(url)
    }

    fn read_authority(&mut self, text: &'a str) -> Option<()> {
        let (user, authority) = text.rsplit_once('@').unwrap_or(("", text));
        self.authority = authority;
        let is_sound_host;
        (self.host, self.port) = match authority.strip_prefix('[') {
            Some(bracketed) => {
                let (host, rest) = bracketed.rsplit_once(']')?;
                is_sound_host = host.split("%25").next()?.parse::<Ipv6Addr>().is_ok();
                (
                    host,
                    if rest.is_empty() {
                        rest
                    } else {
                        rest.strip_prefix(':')?
                    },
                )
            }
            None => {
                let (host, port) = authority.rsplit_once(':').unwrap_or((authority, ""));
                let ascii = host.replace(|c: char| !c.is_ascii(), "");
                is_sound_host = is_made_of(&ascii, "-._~!$&'()*+,;=:]<>\"");
                (host, port)
            }
        };
        let is_sound_user = is_made_of(user, "-._:~!$&'()*+,;=%@") && has_sound_escapes(user);
        (is_sound_host && is_sound_user && self.port.bytes().all(|it| it.is_ascii_digit()))
            .then_some(())
    }
}

/// Whether it has only ASCII letters, digits and `others`.
pub fn is_made_of(text: &str, others: &str) -> bool {
    (text.chars()).all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn has_sound_escapes(text: &str) -> bool {
    let is_hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    (text.split('%').skip(1)).all(|rest| rest.as_bytes().get(..2).is_some_and(is_hex))
}
