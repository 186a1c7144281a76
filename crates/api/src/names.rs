//! The syntax of names and labels in Kubernetes.

pub fn is_label(key: &str, value: &str) -> bool {
    is_qualified_name(key) && (value.is_empty() || is_label_word(value))
}

pub fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub fn is_dns_word(text: &str) -> bool {
    has_plain_ends(text) && (text.bytes()).all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && has_plain_ends(text) && text.chars().all(is_key_character)
}

pub fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

pub fn has_plain_ends(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain)
}
