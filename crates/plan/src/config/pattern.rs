//! Compares text from an inventory, where letter case and outer spaces mean nothing.

pub fn same_text(left: &str, right: &str) -> bool {
    let (left, right) = (left.trim(), right.trim());
    left.eq_ignore_ascii_case(right)
        || (!left.is_ascii() && left.to_lowercase() == right.to_lowercase())
}

/// Whether the whole of `text` fits `pattern`, in which `*` stands for any text.
pub fn fits(pattern: &str, text: &str) -> bool {
    ironwake_text::fits_glob(&pattern.trim().to_lowercase(), &text.trim().to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text, expected) in [
            ("samsung*", " Samsung SSD 980 ", true),
            ("*SSD*", "Samsung SSD 980", true),
            ("s*g*9*0", "Samsung SSD 980", true),
            ("*", "", true),
            ("a**b", "ab", true),
            ("SSD", "Samsung SSD 980", false),
            ("ab*ba", "aba", false),
            ("*b*a*", "ab", false),
            ("sd?", "sda", false),
        ] {
            assert_eq!(fits(pattern, text), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn case_is_ignored_beyond_ascii() {
        assert!(same_text("BÜRO ", "büro"));
        assert!(!same_text("buro", "büro"));
    }
}
