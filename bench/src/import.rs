//! `ironwake import` of a large sheet, beside a running `serve` on the embedded store.

use std::process::Command;
use std::time::Instant;

use ironwake_lab::{deaf, run};

use crate::harness::{Bench, Row, Serve, Target, median};

const ROWS: u16 = 1_000;

pub fn run_import(bench: &Bench) -> Vec<Row> {
    let line = |number: u16| {
        let [high, low] = number.to_be_bytes();
        format!(
            "SN{number:05},52:54:00:00:{high:02x}:{low:02x},127.1.{high}.{low},root,secret-{number},r{}\n",
            number / 40
        )
    };
    let sheet = format!(
        "serial,mac,bmc,user,password,rack\n{}",
        String::from_iter((1..=ROWS).map(line))
    );
    let round = |_| {
        let serve = Serve::start(bench, &[]);
        let mut command = deaf(Command::new(&bench.binary));
        command
            .arg("import")
            .arg(serve.folder.write("sheet.csv", &sheet));
        command.arg("--data-dir").arg(serve.folder.join("data"));
        let began = Instant::now();
        let printed = run(&mut command).success();
        let seconds = began.elapsed().as_secs_f64();
        assert_eq!(printed.matches(" created\n").count(), 2 * usize::from(ROWS));
        seconds
    };
    let seconds = median((0..bench.rounds).map(round));
    vec![Row {
        work: "Import 1,000 rows, each with a BMC login".to_owned(),
        ours: format!("{seconds:.2} s"),
        beside: String::new(),
        figure: seconds,
        unit: "s",
        target: Target::AtMost(5.0),
    }]
}
