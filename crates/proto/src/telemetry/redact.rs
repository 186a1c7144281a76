//! Takes secrets out of what Talos says. It logs its kernel command line and the URL of its config,
//! and its errors quote parts of that config.

use ironwake_talos::is_secret_key;
use ironwake_text::one_line;
use ironwake_text::redact_urls;

const HIDDEN: &str = "<redacted>";
/// Talos goes on to quote those keys with their values.
const UNKNOWN_KEYS: &str = "unknown keys found during decoding:";
const LONGEST: usize = 2000;
/// 32 bytes in base64 have 43.
const SHORTEST_KEY: usize = 40;

/// One line of bounded length.
pub fn redact(text: &str) -> String {
    let text = match text.split_once(UNKNOWN_KEYS) {
        Some((start, quoted)) => format!("{start}{UNKNOWN_KEYS} {}", keys_of(quoted)),
        None => text.to_owned(),
    };
    let text = redact_urls(&one_line(text.trim_end()));
    let mut is_secret_next = false;
    let words: Vec<String> = (text.split(' '))
        .map(|word| {
            if word.is_empty() {
                return String::new();
            }
            let names_secret = word.strip_suffix(':').is_some_and(ends_in_secret_key);
            match std::mem::replace(&mut is_secret_next, names_secret) {
                true => HIDDEN.to_owned(),
                false => without_keys(&without_secret_value(word)),
            }
        })
        .collect();
    words.join(" ").chars().take(LONGEST).collect()
}

/// The quoted YAML has real line ends in an event, and escaped ones in a log line.
fn keys_of(yaml: &str) -> String {
    let lines = yaml.lines().flat_map(|line| line.split("\\n"));
    let keys =
        lines.filter_map(|line| Some(line.split_once(':')?.0.trim_start_matches([' ', '-'])));
    let names: Vec<&str> = keys.filter(|key| key.chars().all(is_in_name)).collect();
    names.join(" > ")
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

fn ends_in_secret_key(text: &str) -> bool {
    let mut names = text
        .trim_end_matches(['"', '\\'])
        .rsplit(|c| !is_in_name(c));
    names.next().is_some_and(is_secret_key)
}

/// For `name=value` and `"name":"value"`.
fn without_secret_value(word: &str) -> String {
    let mut signs = word.match_indices(['=', ':']).map(|(at, _)| at + 1);
    match signs.find(|end| *end < word.len() && ends_in_secret_key(&word[..end - 1])) {
        Some(end) => format!("{}{HIDDEN}", &word[..end]),
        None => word.to_owned(),
    }
}

/// Finds secrets by their look, since the kernel may break a long line between name and value.
fn without_keys(word: &str) -> String {
    let is_outside = |c: char| !is_in_name(c) && c != '+';
    (word.split_inclusive(is_outside))
        .map(|piece| match piece.trim_end_matches(is_outside) {
            run if is_join_token(run) || run.split('.').any(is_random) => {
                format!("{HIDDEN}{}", &piece[run.len()..])
            }
            _ => piece.to_owned(),
        })
        .collect()
}

/// The form of Talos's and Kubernetes' tokens.
fn is_join_token(run: &str) -> bool {
    run.split_once('.').is_some_and(|(id, secret)| {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        (id.len(), secret.len()) == (6, 16) && id.chars().chain(secret.chars()).all(is_plain)
    })
}

/// Digests have one case, and long names have few capitals or many dashes.
fn is_random(run: &str) -> bool {
    let share = |is_kind: fn(&u8) -> bool| run.bytes().filter(is_kind).count() * 100 / run.len();
    run.len() >= SHORTEST_KEY
        && share(u8::is_ascii_uppercase) >= 15
        && share(u8::is_ascii_lowercase) >= 15
        && share(u8::is_ascii_alphanumeric) >= 88
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go() {
        for (text, shown) in [
            (
                "Command line: pti=on talos.config=http://h:8081/configdata?uuid=u&token=t.s quiet",
                "Command line: pti=on talos.config=http://h:8081/configdata quiet",
            ),
            (
                "siderolink.api=grpc://h:8081?jointoken=abc",
                "siderolink.api=grpc://h:8081",
            ),
            ("uuid=u&token=abc next", "uuid=u&token=<redacted> next"),
            (
                r#"{"password": "hunter2", "a": 1}"#,
                r#"{"password": <redacted> "a": 1}"#,
            ),
            (r#"{"token":"abc"}"#, r#"{"token":<redacted>"#),
            (
                "joins with abcdef.0123456789abcdef now",
                "joins with <redacted> now",
            ),
            (
                "WzE4MDAwMDAwMDAseyJjb25maWciOnsic2VydmVyIjoi.x7 a",
                "<redacted> a",
            ),
            (
                "unknown keys found during decoding:\nmachine:\n    tokn: abc\n    x: |\n      a b: c",
                "unknown keys found during decoding: machine > tokn > x",
            ),
            ("a\x1b[2J\nb\n", "a [2J b"),
        ] {
            assert_eq!(redact(text), shown);
        }
    }

    #[test]
    fn what_an_operator_needs_stays() {
        for text in [
            "sd 0:0:0:0: [sda]  Attached SCSI disk",
            "/dev/disk/by-id/ata-Samsung_SSD_860_EVO_500GB_S3Z1NB0K123456X",
            "pulling factory.talos.dev/installer/376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba:v1.12.6",
            r#"controller failed {"controller": "runtime.UnattendedInstallController"}"#,
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
