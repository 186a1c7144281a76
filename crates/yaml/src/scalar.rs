//! What a scalar's spelling means to the Go YAML libraries behind kubectl and Talos.

use std::sync::Arc;

use serde_json::{Number, Value};

/// A scalar as it was written.
#[derive(Clone)]
pub struct Scalar {
    text: Arc<str>,
    plain: bool,
    is_secret: bool,
}

/// A scalar's value where no schema gives it a type.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning<'a> {
    Null,
    Bool(bool),
    /// It fits an `i64` or a `u64`.
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

impl Scalar {
    /// A scalar whose spelling decides its type.
    pub fn plain(spelling: &str) -> Self {
        Self {
            text: spelling.into(),
            plain: true,
            is_secret: false,
        }
    }

    /// A scalar that is text however it is spelled.
    pub fn quoted(text: &str) -> Self {
        Self {
            text: text.into(),
            plain: false,
            is_secret: false,
        }
    }

    /// Text that is to be hidden from people, under whatever key it stands.
    pub fn secret(text: &str) -> Self {
        Self {
            is_secret: true,
            ..Self::quoted(text)
        }
    }

    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    /// A finite number, with the point and the exponent's sign that YAML 1.1 insists on.
    pub fn float(number: f64) -> Self {
        let text = format!("{number:?}");
        let Some((digits, exponent)) = text.split_once('e') else {
            return Self::plain(&text);
        };
        let point = if digits.contains('.') { "" } else { ".0" };
        let sign = if exponent.starts_with('-') { "" } else { "+" };
        Self::plain(&format!("{digits}{point}e{sign}{exponent}"))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_plain(&self) -> bool {
        self.plain
    }

    pub fn is_null(&self) -> bool {
        self.plain && matches!(self.text(), "" | "~" | "null" | "Null" | "NULL")
    }

    /// The value as Talos reads it: `on` is text and `0644` is 420.
    pub fn meaning(&self) -> Meaning<'_> {
        match self.text() {
            text if !self.plain => Meaning::Text(text),
            _ if self.is_null() => Meaning::Null,
            "true" | "True" | "TRUE" => Meaning::Bool(true),
            "false" | "False" | "FALSE" => Meaning::Bool(false),
            text => number(text).unwrap_or(Meaning::Text(text)),
        }
    }

    /// The truth of the words that only YAML 1.1 takes for booleans, whether quoted or not.
    pub fn truth_word(&self) -> Option<bool> {
        match self.text() {
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
            _ => None,
        }
    }

    /// The value as kubectl reads it, unless that is infinite or not a number.
    pub(super) fn to_json(&self) -> Option<Value> {
        Some(match self.meaning() {
            Meaning::Null => Value::Null,
            Meaning::Bool(truth) => truth.into(),
            Meaning::Integer(integer) => Number::from_i128(integer)?.into(),
            // Go writes `2.0` as `2`, which then suits an integer field.
            Meaning::Float(float) if float.fract() == 0.0 && float.abs() < 1e18 => {
                (float as i64).into()
            }
            Meaning::Float(float) => Number::from_f64(float)?.into(),
            Meaning::Text(text) => match self.truth_word() {
                Some(truth) if self.plain => truth.into(),
                _ => text.into(),
            },
        })
    }
}

fn number(text: &str) -> Option<Meaning<'static>> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let fits = |integer: &i128| *integer >= i128::from(i64::MIN);
    let integer = magnitude(unsigned).map(|amount| i128::from(sign) * i128::from(amount));
    if let Some(integer) = integer.filter(fits) {
        return Some(Meaning::Integer(integer));
    }
    match (text.as_str(), unsigned) {
        (_, ".inf" | ".Inf" | ".INF") => Some(f64::from(sign) * f64::INFINITY),
        (".nan" | ".NaN" | ".NAN", _) => Some(f64::NAN),
        _ => text.parse().ok().filter(|float: &f64| float.is_finite()),
    }
    .map(Meaning::Float)
}

fn magnitude(text: &str) -> Option<u64> {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0o" | "0O", digits)) => (digits, 8),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ if text.starts_with('0') => (text, 8),
        _ => (text, 10),
    };
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}
