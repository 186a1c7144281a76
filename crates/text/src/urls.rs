//! Takes secrets out of URLs before people see them.

/// The URL without its credentials, query and fragment, where passwords and signatures live.
/// It works on the text, since a URL that does not parse must be shown too.
pub fn redact_url(url: &str) -> String {
    // An address without a scheme may have a whole URL in its query.
    let start = url
        .find("://")
        .filter(|at| !url[..*at].contains(['@', '?']));
    let (scheme, rest) = url.split_at(start.map_or(0, |at| at + "://".len()));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // A password with a bare `/`, `?` or `#` in it hides the `@` from the authority.
    let cut_short = scheme.is_empty() || url::Url::parse(url).is_err();
    let credentials = if cut_short { rest } else { authority };
    let (dropped, rest) = rest.split_at(credentials.rfind('@').map_or(0, |at| at + 1));
    // That `@` was in a query, whose end would be taken for the host.
    let is_in_query = (dropped.split_once('?')).is_some_and(|(_, query)| query.contains('='));
    let rest = if is_in_query { "…" } else { rest };
    // A proxy takes another URL as its path, and a list has one after another.
    let mut pieces = rest
        .split(['?', '#'])
        .next()
        .unwrap_or_default()
        .split("://");
    let mut shown = format!("{scheme}{}", pieces.next().unwrap_or_default());
    for piece in pieces {
        shown += "://";
        shown += piece.rsplit('@').next().unwrap_or_default();
    }
    crate::one_line(&shown)
}

/// [`redact_url`] on each URL in another program's message.
pub fn redact_urls(text: &str) -> String {
    let pieces = text.split_inclusive(char::is_whitespace);
    pieces
        .map(|piece| match piece.trim_end() {
            word if word.contains("://") => redact_url(word) + &piece[word.len()..],
            _ => piece.to_owned(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_and_query_go() {
        for (url, shown) in [
            ("https://me:secret@host:8/a?sig=1#x", "https://host:8/a"),
            ("https://me:se@cret@host/a", "https://host/a"),
            ("https://me:se/cr?et@host/a", "https://host/a"),
            ("https://host/talos@v1?mail=a@b", "https://host/talos@v1"),
            ("file:///srv/vmlinuz", "file:///srv/vmlinuz"),
            ("me:se/cret@192.0.2.7", "192.0.2.7"),
            ("me:secret@host/a?next=http://b", "host/a"),
            ("https://no host/a?mail=a@b&sig=1", "https://…"),
            ("http://proxy/http://me:pw@host", "http://proxy/http://host"),
            ("no\nurl", "no url"),
        ] {
            assert_eq!(redact_url(url), shown);
        }
        assert_eq!(
            redact_urls("E: no http://me:secret@host/a here\nW: why?"),
            "E: no http://host/a here\nW: why?"
        );
    }
}
