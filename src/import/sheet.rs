//! Finds the table in a file as a spreadsheet saves it.

use std::collections::BTreeMap;

use csv::StringRecord;
use ironwake_text::one_line;

use super::columns::Column;
use super::row::Row;

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// Titles and notes may fill this many rows above the headings.
const MOST_ROWS_ABOVE: usize = 50;

pub struct Sheet {
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

/// A row as a spreadsheet numbers it, and its cells.
type Record = (u64, StringRecord);

/// Gives every fault, each with its row. No text here quotes a password.
pub fn read(text: &str, skipped: &[String]) -> Result<Sheet, Vec<String>> {
    let tables = DELIMITERS.into_iter().filter_map(|it| table(text, it));
    let table = tables.max_by_key(|(headings, _)| headings.len());
    let (headings, records) = table.ok_or_else(|| {
        vec!["no row has the heading of a serial number, a MAC or a UUID; name such a column serial, mac or uuid".to_owned()]
    })?;
    let is_skipped = |heading: &str| {
        skipped
            .iter()
            .any(|it| it.trim().eq_ignore_ascii_case(heading.trim()))
    };
    let column = |heading| {
        if is_skipped(heading) {
            Column::Skipped
        } else {
            Column::of(heading)
        }
    };
    let columns = Vec::from_iter(
        headings
            .iter()
            .map(|heading| (heading.trim(), column(heading))),
    );
    let mut faults = repeated_columns(&columns);
    let unknown = skipped.iter().filter(|name| {
        !columns
            .iter()
            .any(|it| it.0.eq_ignore_ascii_case(name.trim()))
    });
    faults.extend(
        unknown.map(|name| format!("no column has the heading {name:?} that --skip-column names")),
    );
    let mut rows = Vec::new();
    // A sheet of several pages repeats its headings.
    for (number, cells) in records.filter(|(_, cells)| *cells != headings) {
        match Row::read(number, &columns, &cells) {
            Ok(row) => rows.extend(row),
            Err(fault) => faults.push(format!("row {number}: {}", one_line(&fault))),
        }
    }
    faults.extend(repeated_machines(&rows));
    if rows.is_empty() && faults.is_empty() {
        faults.push("there is no row below the headings".to_owned());
    }
    let secrets = columns
        .iter()
        .filter(|(_, column)| *column == Column::Secret);
    let notes = secrets.map(|(heading, _)| {
        format!("the column {heading:?} may hold secrets, so it does not become a label")
    });
    let notes = notes.collect();
    faults
        .is_empty()
        .then_some(Sheet { rows, notes })
        .ok_or(faults)
}

/// The headings and the rows below them, if the text has such a row with this delimiter.
fn table(text: &str, delimiter: u8) -> Option<(StringRecord, impl Iterator<Item = Record>)> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    // The reader passes over empty lines and counts those within a cell, unlike a spreadsheet.
    let mut number = 0;
    let mut records = reader.into_records().flatten().map(move |record| {
        let start = record.position().map_or(0, |it| it.byte() as usize);
        let gap = text
            .get(start..)
            .unwrap_or_default()
            .bytes()
            .take_while(|it| b"\r\n".contains(it));
        let breaks = gap.filter(|it| *it == b'\n').count() as u64;
        let ends_last_row = text.as_bytes().get(start) == Some(&b'\n')
            && number > 0
            && text.as_bytes()[start - 1] == b'\r';
        number += 1 + breaks - u64::from(ends_last_row);
        (number, record)
    });
    let has_identity = |cells: &StringRecord| {
        cells
            .iter()
            .any(|it| !it.contains([',', ';', '\t']) && Column::of(it).identifies())
    };
    let above = Vec::from_iter(records.by_ref().take(MOST_ROWS_ABOVE));
    let filled = |cells: &StringRecord| cells.iter().filter(|it| !it.trim().is_empty()).count();
    // A title such as "MAC addresses" stands alone in its row.
    let widest = above.iter().map(|it| filled(&it.1)).max()?;
    let at = above
        .iter()
        .position(|(_, it)| has_identity(it) && filled(it) >= widest.min(2))?;
    let headings = above[at].1.clone();
    Some((headings, above.into_iter().skip(at + 1).chain(records)))
}

fn repeated_columns(columns: &[(&str, Column)]) -> Vec<String> {
    let may_repeat = |column: &Column| {
        matches!(
            column,
            Column::Mac | Column::Secret | Column::Nameless | Column::Skipped
        )
    };
    let repeats = columns.iter().enumerate().filter_map(|(at, (heading, column))| {
        let (earlier, _) = columns[..at].iter().find(|it| it.1 == *column && !may_repeat(column))?;
        Some(format!("the columns {earlier:?} and {heading:?} mean the same; rename one, or give --skip-column"))
    });
    repeats.collect()
}

/// Blades may share a serial number, if their MACs tell them apart.
fn repeated_machines(rows: &[Row]) -> Vec<String> {
    let (mut seen, mut faults) = (BTreeMap::new(), Vec::new());
    for row in rows {
        let macs = row.macs.iter().map(|mac| format!("the MAC {mac}"));
        let serial = (row.macs.is_empty() && !row.serial.is_empty())
            .then(|| format!("the serial number {}", row.serial.to_uppercase()));
        let bmc = row.bmc.iter().map(|it| format!("the BMC {}", it.address));
        let mut marks = macs
            .chain(serial)
            .chain(bmc)
            .chain([format!("the name {}", row.name)]);
        let repeat = marks.find_map(|mark| Some((seen.insert(mark.clone(), row.number)?, mark)));
        faults.extend(repeat.map(|(other, mark)| {
            format!(
                "row {}: row {other} has {mark} too; correct one, or give them a column name",
                row.number
            )
        }));
    }
    faults
}
