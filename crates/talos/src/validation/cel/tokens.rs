//! Splits a CEL expression into its names, signs and literals.

use super::{Checked, Type};

/// A sign comes before any other that it starts with.
const SIGNS: [&str; 24] = [
    "||", "&&", "==", "!=", "<=", ">=", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",",
    "(", ")", "[", "]", "{", "}",
];
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

pub enum Token<'a> {
    Name(&'a str),
    Sign(&'a str),
    Literal(Type),
}

pub fn split(text: &str) -> Checked<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_ascii_start());
    while !rest.is_empty() {
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, next)| next);
        } else {
            let (token, length) = token(rest)?;
            tokens.push(token);
            rest = &rest[length..];
        }
        rest = rest.trim_ascii_start();
    }
    Ok(tokens)
}

/// The first token, and its length.
fn token(text: &str) -> Checked<(Token<'_>, usize)> {
    if text
        .strip_prefix('.')
        .unwrap_or(text)
        .starts_with(|c: char| c.is_ascii_digit())
    {
        return number(text);
    }
    let word = &text[..word_length(text)];
    let quote = (QUOTES.iter()).find(|quote| text[word.len()..].starts_with(**quote));
    let token = match (word.to_ascii_lowercase().as_str(), quote) {
        (prefix @ ("" | "r" | "b" | "br"), Some(quote)) => {
            let start = word.len() + quote.len();
            let length = quoted_length(&text[start..], quote, prefix.contains('r'))?;
            let kind = if prefix.contains('b') {
                Type::Bytes
            } else {
                Type::Text
            };
            return Ok((Token::Literal(kind), start + length));
        }
        ("", None) => {
            let sign = SIGNS.iter().find(|sign| text.starts_with(**sign));
            let sign = sign.ok_or("it has a sign that is not CEL's; compare with `==`, join with `&&` or `||`, and use straight quotes")?;
            return Ok((Token::Sign(sign), sign.len()));
        }
        _ if word == "in" => Token::Sign(word),
        _ if matches!(word, "true" | "false") => Token::Literal(Type::Bool),
        _ if word == "null" => Token::Literal(Type::Null),
        _ => Token::Name(word),
    };
    Ok((token, word.len()))
}

fn word_length(text: &str) -> usize {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    end.unwrap_or(text.len())
}

fn number(text: &str) -> Checked<(Token<'_>, usize)> {
    let mut length = word_length(text);
    // A fraction, then the sign of an exponent.
    for signs in [&['.'][..], &['+', '-']] {
        let is_due =
            signs == ['.'] || (text[..length].ends_with(['e', 'E']) && !text.starts_with("0x"));
        let tail = text[length..].strip_prefix(signs).filter(|_| is_due);
        if let Some(tail) = tail.filter(|it| it.starts_with(|c: char| c.is_ascii_digit())) {
            length += 1 + word_length(tail);
        }
    }
    let word = &text[..length];
    let is_whole = |digits: &str| match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).is_ok(),
        None => digits.parse::<u64>().is_ok(),
    };
    let kind = match word.strip_suffix(['u', 'U']) {
        Some(digits) if is_whole(digits) => Type::Uint,
        _ if is_whole(word) => Type::Int,
        _ if word.parse::<f64>().is_ok() => Type::Double,
        _ => return Err("a number cannot have a unit; write a size as `100u * GB`".to_owned()),
    };
    Ok((Token::Literal(kind), length))
}

/// Up to and with the closing quote.
fn quoted_length(text: &str, quote: &str, is_raw: bool) -> Checked<usize> {
    let mut characters = text.char_indices();
    while let Some((at, c)) = characters.next() {
        match c {
            _ if text[at..].starts_with(quote) => return Ok(at + quote.len()),
            '\n' | '\r' if quote.len() == 1 => break,
            '\\' if !is_raw => {
                let is_escape = |(_, c)| "abfnrtv\"'\\?`xXuU0123".contains::<char>(c);
                if !characters.next().is_some_and(is_escape) {
                    return Err("a text has an unknown escape; write a backslash twice".to_owned());
                }
            }
            _ => {}
        }
    }
    Err("a text has no closing quote".to_owned())
}
