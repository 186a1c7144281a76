//! Durations in Go's syntax: amounts that each have a unit, as in `1h30m` or `1.5s`.

const SECOND: i64 = 1_000_000_000;
/// `ms` comes before `m`, which it starts with.
const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

/// The length, without its sign.
pub fn nanoseconds(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total: i128 = 0;
    loop {
        let tail = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let amount: f64 = rest[..rest.len() - tail.len()].parse().ok()?;
        let (name, unit) = UNITS.iter().find(|(name, _)| tail.starts_with(name))?;
        let whole = (amount as i128).checked_mul((*unit).into())?;
        let fraction = (amount.fract() * *unit as f64).round() as i128;
        total = total.checked_add(whole)?.checked_add(fraction)?;
        rest = &tail[name.len()..];
        if rest.is_empty() {
            return total.try_into().ok();
        }
    }
}

/// Whole seconds as Talos writes them, so that `90s` equals `1m30s`. Others stay as they are.
pub fn respell(text: &str) -> Option<String> {
    let length = nanoseconds(text)?;
    let seconds = length / SECOND;
    Some(match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        _ if length % SECOND != 0 || text.starts_with('-') => text.to_owned(),
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_spelled_as_go_spells_them() {
        for (text, expected) in [
            ("90s", Some("1m30s")),
            ("1.5h", Some("1h30m0s")),
            ("87600h", Some("87600h0m0s")),
            ("1000ms1m", Some("1m1s")),
            ("0", Some("0s")),
            ("500ms", Some("500ms")),
            ("-90s", Some("-90s")),
            ("", None),
            ("5", None),
            ("1d", None),
            ("1h 5m", None),
            ("9999999999h", None),
        ] {
            assert_eq!(respell(text).as_deref(), expected, "{text}");
        }
    }
}
