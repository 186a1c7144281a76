//! One event, as text or as JSON.

use std::fmt::Debug;

use ironwake_text::one_line;
use ironwake_text::redact_urls;
use jiff::Timestamp;
use serde_json::{Value, json};
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

/// Text leaves out one of these fields if the message has its value anyway.
const SUBJECTS: [&str; 4] = ["server", "mac", "address", "object"];
const LONGEST_VALUE: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Text,
    ColouredText,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub level: Level,
    pub message: String,
    pub fields: Vec<(&'static str, Value)>,
}

impl Line {
    pub fn of(event: &Event) -> Self {
        let mut line = Self {
            level: *event.metadata().level(),
            message: String::new(),
            fields: Vec::new(),
        };
        event.record(&mut line);
        line
    }

    pub fn written(&self, style: Style, now: Timestamp) -> String {
        let (time, level) = (format!("{now:.6}"), self.level.as_str());
        let start = match style {
            Style::Json => return self.json(&time),
            Style::Text => format!("{time} {level:>5}"),
            Style::ColouredText => {
                let colour = match self.level {
                    Level::ERROR => 31,
                    Level::WARN => 33,
                    Level::INFO => 32,
                    _ => 34,
                };
                format!("\x1b[2m{time}\x1b[0m \x1b[{colour}m{level:>5}\x1b[0m")
            }
        };
        let mut text = format!("{start} {}", self.message);
        for (name, value) in &self.fields {
            match value.as_str() {
                Some(plain) if SUBJECTS.contains(name) && self.message.contains(plain) => {}
                // Anything else is quoted, so that a value cannot pass for another field.
                Some(plain) if !plain.contains([' ', '"']) => text += &format!(" {name}={plain}"),
                _ => text += &format!(" {name}={value}"),
            }
        }
        text + "\n"
    }

    fn json(&self, time: &str) -> String {
        let level = self.level.as_str().to_lowercase();
        let mut object = json!({"time": time, "level": level, "message": self.message});
        for (name, value) in &self.fields {
            object[name] = value.clone();
        }
        format!("{object}\n")
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        // Before the cut, which could part a password from its `@`.
        let redacted = value.contains("://").then(|| redact_urls(value));
        let value = redacted.as_deref().unwrap_or(value);
        let text = one_line(&value[..value.floor_char_boundary(LONGEST_VALUE)]);
        match field.name() {
            "message" => self.message = text,
            name => self.fields.push((name, text.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Sender, channel};

    use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

    use super::*;

    struct Catcher(Sender<Line>);

    impl<S: tracing::Subscriber> Layer<S> for Catcher {
        fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
            self.0.send(Line::of(event)).unwrap();
        }
    }

    #[test]
    fn no_line_has_the_credentials_or_query_of_a_url() {
        let (sender, lines) = channel();
        let url = "https://me:secret@host/a?sig=secret";
        tracing::subscriber::with_default(
            tracing_subscriber::registry().with(Catcher(sender)),
            || tracing::warn!(url, "{url} is down"),
        );
        let line = (lines.recv().unwrap()).written(Style::Text, Timestamp::UNIX_EPOCH);
        assert!(
            line.ends_with(" https://host/a is down url=https://host/a\n"),
            "{line}"
        );
    }

    #[test]
    fn a_machine_can_forge_neither_a_line_nor_a_field() {
        let (sender, lines) = channel();
        let hostile = "x\n2027 ERROR\u{1b}[2J\u{9b}\u{202e}";
        tracing::subscriber::with_default(
            tracing_subscriber::registry().with(Catcher(sender)),
            || {
                tracing::warn!(server = "a1", file = %"b mac=c", port = 67, "server a1 said {hostile}");
            },
        );
        let (line, now) = (lines.recv().unwrap(), Timestamp::UNIX_EPOCH);
        assert_eq!(
            line.written(Style::Text, now),
            "1970-01-01T00:00:00.000000Z  WARN server a1 said x 2027 ERROR [2J   \
             file=\"b mac=c\" port=67\n"
        );
        assert_eq!(
            line.written(Style::Json, now),
            "{\"time\":\"1970-01-01T00:00:00.000000Z\",\"level\":\"warn\",\"message\":\"server a1 \
             said x 2027 ERROR [2J  \",\"server\":\"a1\",\"file\":\"b mac=c\",\"port\":67}\n"
        );
    }
}
