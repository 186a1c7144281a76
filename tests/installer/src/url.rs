//! The variables in `talos.config`.

/// Fills in query values as Talos does: names ignore case, an empty `uuid=` counts as a variable,
/// and the query is encoded again with its keys in order.
pub fn fill(url: &str, uuid: &str, mac: &str) -> String {
    let Some((path, query)) = url.split_once('?') else {
        return url.to_owned();
    };
    let mut pairs: Vec<(&str, &str)> = (query.split('&'))
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .collect();
    pairs.sort_by_key(|&(key, _)| key);
    let pairs: Vec<String> = (pairs.into_iter())
        .map(|(key, value)| {
            let value = match (key, value) {
                ("uuid", "") => uuid.to_owned(),
                _ => substitute(&substitute(value, "${uuid}", uuid), "${mac}", mac),
            };
            format!("{key}={}", value.replace(':', "%3A"))
        })
        .collect();
    format!("{path}?{}", pairs.join("&"))
}

fn substitute(text: &str, variable: &str, value: &str) -> String {
    match text.to_ascii_lowercase().find(variable) {
        Some(at) => {
            let rest = substitute(&text[at + variable.len()..], variable, value);
            format!("{}{value}{rest}", &text[..at])
        }
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn variables_are_filled_in_the_query_alone() {
        for (url, filled) in [
            ("http://h/c?uuid=", "http://h/c?uuid=U"),
            ("http://h/c?uuid=x&token=T", "http://h/c?token=T&uuid=x"),
            ("http://h/c?u=${UUID}&m=${mac}", "http://h/c?m=a%3Ab&u=U"),
            ("http://h/${uuid}", "http://h/${uuid}"),
        ] {
            assert_eq!(super::fill(url, "U", "a:b"), filled);
        }
    }
}
