//! Sizes as people write them: `64Gi`, `2TB`, `1.5 TiB` or a plain number.

/// `GB` and `G` are decimal; `GiB` and `Gi` are binary. Letter case is free.
pub fn parse_quantity(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(
        text.find(|c: char| c != '.' && !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let unit = unit.trim_start();
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = match unit.strip_suffix('i') {
        Some(prefix) if !prefix.is_empty() => (prefix, 1024_u128),
        _ => (unit, 1000),
    };
    let power = ["", "k", "m", "g", "t", "p"]
        .iter()
        .position(|known| *known == prefix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let scaled = digits.checked_mul(base.pow(u32::try_from(power).ok()?))?;
    u64::try_from(scaled / 10_u128.checked_pow(u32::try_from(fraction.len()).ok()?)?).ok()
}

/// In decimal units, as on a disk's label.
pub fn format_bytes(bytes: u64) -> String {
    let mut amount = bytes as f64;
    for unit in ["B", "kB", "MB", "GB", "TB"] {
        if amount < 999.5 {
            let decimals = usize::from(amount < 9.95 && unit != "B");
            return format!("{amount:.decimals$} {unit}");
        }
        amount /= 1000.0;
    }
    format!("{amount:.1} PB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_decimal_unless_marked_binary() {
        for (text, bytes) in [
            ("64Gi", 64 << 30),
            ("2TB", 2_000_000_000_000),
            ("1.5 TiB", 3 << 39),
            ("500g", 500_000_000_000),
            ("4096", 4096),
            ("12B", 12),
        ] {
            assert_eq!(parse_quantity(text), Some(bytes), "{text}");
        }
    }

    #[test]
    fn nonsense_and_overflow_are_refused() {
        for text in [
            "",
            "GB",
            "-1",
            "1.2.3",
            "5 apples",
            "7i",
            "99999999PB",
            "1e3",
            ".",
        ] {
            assert_eq!(parse_quantity(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_read_as_on_the_label() {
        assert_eq!(format_bytes(256_060_514_304), "256 GB");
        assert_eq!(format_bytes(1_000_204_886_016), "1.0 TB");
        assert_eq!(format_bytes(512), "512 B");
    }
}
