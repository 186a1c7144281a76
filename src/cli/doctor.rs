//! `ironwake doctor`.

use std::io;

use clap::ValueEnum;
use clap::builder::styling::{AnsiColor, Style};
use ironwake_text::{count, one_line};
use tokio::signal::unix::{SignalKind, signal};

use super::output::{self, Format, FormatArg, has_colour};
use super::program::Program;
use super::{Failure, serve};
use crate::doctor::{Check, Finding, Status, examine};

/// Of one check and one status. A fleet's BMCs tend to fail together.
const MOST_SHOWN: usize = 20;

/// Find what would keep machines from booting, and say how to fix it
///
/// Give it the flags or variables of `serve`, on the same host, before `serve` starts or beside it.
/// It changes nothing. The exit status is 1 if a check fails, and 0 if there are only warnings.
///
/// Examples:
///   ironwake doctor --interface eth0
///   ironwake doctor --interface eth0 --kubeconfig ~/.kube/config -o json
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    format: FormatArg,
    /// Leave out these checks; repeatable
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    skip: Vec<Check>,
    #[command(flatten)]
    serve: serve::Args,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    // Dropping a request closes its session on the BMC, which dying of the signal would not.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let interrupted = || Err(Failure::Refused("interrupted".to_owned()));
    let options = args.serve.options();
    let mut findings = tokio::select! {
        findings = examine(&options, &args.skip) => findings,
        _ = interrupt.recv() => return interrupted(),
        _ = terminate.recv() => return interrupted(),
    };
    for fix in findings.iter_mut().flat_map(|finding| &mut finding.fix) {
        *fix = Program::current().respell(fix);
    }
    match args.format.output {
        Format::Text => output::print_styled(&table(&findings))?,
        Format::Json => output::print_json(&findings)?,
    }
    let [failures, warnings] = [Status::Fail, Status::Warn]
        .map(|status| findings.iter().filter(|one| one.status == status).count());
    let summary = format!(
        "{} and {}",
        count(failures, "failure"),
        count(warnings, "warning")
    );
    if failures > 0 {
        return Err(Failure::Refused(format!("found {summary}")));
    }
    output::note(&summary);
    Ok(())
}

fn table(findings: &[Finding]) -> String {
    let is_coloured = has_colour(&io::stdout());
    let mut table = String::new();
    for alike in findings.chunk_by(|a, b| (a.check, a.status) == (b.check, b.status)) {
        table.extend(
            alike
                .iter()
                .take(MOST_SHOWN)
                .map(|one| rows(one, is_coloured)),
        );
        if let more @ 1.. = alike.len().saturating_sub(MOST_SHOWN) {
            table += &format!("{:20}and {more} more, which -o json lists\n", "");
        }
    }
    table
}

fn rows(finding: &Finding, is_coloured: bool) -> String {
    let (word, style) = match finding.status {
        Status::Ok => ("ok", AnsiColor::Green.on_default()),
        Status::Skip => ("skip", Style::new().dimmed()),
        Status::Warn => ("warn", AnsiColor::Yellow.on_default().bold()),
        Status::Fail => ("FAIL", AnsiColor::Red.on_default().bold()),
    };
    let style = if is_coloured { style } else { Style::new() };
    let check = finding.check.to_possible_value().unwrap_or_default();
    let (check, message) = (check.get_name(), one_line(&finding.message));
    let fix = (finding.fix.as_ref()).map(|fix| format!("{:20}fix: {}\n", "", one_line(fix)));
    format!("{style}{word:6}{style:#}{check:14}{message}\n") + &fix.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_two_lines_whatever_a_peer_says() {
        let finding = Check::Bmcs.error("it said \x1b[2J\nok; restart it", "unused");
        assert_eq!(
            rows(&finding, false),
            "FAIL  bmcs          it said  [2J ok\n                    fix: restart it\n"
        );
    }

    #[test]
    fn a_long_run_is_cut_short_and_hides_no_other_check() {
        let mut findings = Vec::from_iter((0..25).map(|_| Check::Ports.ok("free")));
        findings.push(Check::Store.fail("damaged", "restore it"));
        let table = table(&findings);
        assert_eq!(table.matches("free").count(), MOST_SHOWN);
        assert!(table.contains("and 5 more") && table.contains("damaged"));
    }
}
