//! Tells whoever watches the machine what is going on.

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::sync::OnceLock;

/// The kernel refuses a log record of about 1 KiB.
const MAX_LINE_BYTES: usize = 900;
/// The level "error", which shows in spite of `quiet`.
const LEVEL: u8 = 3;

static PROGRAM: OnceLock<&'static str> = OnceLock::new();

/// Sends later messages through the kernel's log, which reaches every console, screen and serial
/// port alike. Standard output reaches only the last one on the command line.
pub(crate) fn use_kernel_log(program: &'static str) {
    PROGRAM.get_or_init(|| program);
}

/// Shows one line.
pub fn say(message: impl Display) {
    let line = printable(&message.to_string());
    let logged = PROGRAM.get().is_some_and(|program| {
        // The kernel limits the rate of each open file, so every line gets its own.
        let log = OpenOptions::new().write(true).open("/dev/kmsg");
        let record = format!("<{LEVEL}>{program}: {line}\n");
        log.and_then(|mut log| log.write_all(record.as_bytes()))
            .is_ok()
    });
    if !logged {
        // There is nowhere left to report a failure to.
        let _ = writeln!(io::stderr(), "{line}");
    }
}

/// Text from the network or from firmware must not steer the terminal.
fn printable(text: &str) -> String {
    let text = text.trim_end();
    text[..text.floor_char_boundary(MAX_LINE_BYTES)].replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_bounded_and_has_no_control_characters() {
        assert_eq!(printable("a\x1b[2Jb\nc\r\n"), "a [2Jb c");
        let long = format!("x{}", "é".repeat(MAX_LINE_BYTES));
        assert_eq!(printable(&long).len(), MAX_LINE_BYTES - 1);
    }
}
