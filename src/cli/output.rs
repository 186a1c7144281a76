//! Writes to the terminal, without the panic of `println!` on a closed pipe.

use std::io::{self, BufRead, IsTerminal, Write};

use ironwake_text::escape_controls;

use super::Failure;
use super::program::Program;

/// How a report is written.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct FormatArg {
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    pub output: Format,
}

/// Writes a result, which cannot drive the terminal. A reader that has left is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    print_while_read(text).map(drop)
}

/// As [`print`], and says whether anyone still reads, which `head` soon does not.
pub fn print_while_read(text: &str) -> Result<bool, Failure> {
    write(&escape_controls(text))
}

/// Writes text with its colours. The caller has put every part that is not ours through `one_line`.
pub fn print_styled(text: &str) -> Result<(), Failure> {
    write(text).map(drop)
}

fn write(text: &str) -> Result<bool, Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::Refused(format!(
            "cannot write the output: {error}"
        ))),
    }
}

/// Writes a result as JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Whether a stream is a terminal whose user has not turned colour off.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_off = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    stream.is_terminal() && !is_off && !is_dumb
}

/// Writes one message.
pub fn note(message: &str) {
    let message = Program::current().respell(message);
    drop(writeln!(io::stderr(), "{}", escape_controls(&message)));
}

/// Asks before something that cannot be undone. With nobody there to answer, it needs `yes`.
pub fn confirm(question: &str, yes: bool) -> Result<(), Failure> {
    if yes {
        return Ok(());
    }
    if !asks(yes) {
        return Err(Failure::Refused(format!(
            "nothing was changed: there is no terminal to ask \"{question}\" on; give --yes to agree"
        )));
    }
    write!(io::stderr(), "{} [y/N] ", escape_controls(question))?;
    let mut answer = String::new();
    io::stdin().lock().read_line(&mut answer)?;
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::Refused("nothing was changed".to_owned())),
    }
}

/// Whether [`confirm`] will put its question to a person.
pub fn asks(yes: bool) -> bool {
    !yes && io::stdin().is_terminal()
}
