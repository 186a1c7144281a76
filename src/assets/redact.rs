//! Takes secrets out of URLs before people see them.

/// The URL without its credentials, query and fragment, where passwords and signatures live.
/// It works on the text, since a URL that does not parse must be shown too.
pub fn redact_url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let authority_end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    let (authority, _) = rest.split_at(authority_end);
    // A password with a bare `/`, `?` or `#` in it hides the `@` from the authority.
    let cut_short = reqwest::Url::parse(url).is_err();
    let credentials = if cut_short { rest } else { authority };
    let rest = &rest[credentials.rfind('@').map_or(0, |at| at + 1)..];
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    crate::text::one_line(&format!("{scheme}{rest}"))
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
