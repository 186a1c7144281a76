//! One machine of a sheet.

use std::net::IpAddr;

use csv::StringRecord;
use ironwake_api::{Labels, Mac, Sensitive, Uuid, is_dns_word, is_label_word, is_subdomain};
use ironwake_plan::{identity, labels};

use super::columns::{Column, label_word};

#[derive(Debug, Default, PartialEq)]
pub struct Row {
    pub number: u64,
    /// Of its Server.
    pub name: String,
    pub uuid: Option<Uuid>,
    pub serial: String,
    pub macs: Vec<Mac>,
    pub bmc: Option<Bmc>,
    pub user: String,
    pub password: Sensitive,
    pub labels: Labels,
}

#[derive(Debug, PartialEq)]
pub struct Bmc {
    /// As it is written, in lower case.
    pub address: String,
    pub host: String,
    pub port: Option<u16>,
    pub is_url: bool,
}

impl Row {
    /// `None` for an empty one, and for a row of totals.
    pub fn read(
        number: u64,
        columns: &[(&str, Column)],
        cells: &StringRecord,
    ) -> Result<Option<Self>, String> {
        let mut row = Self {
            number,
            ..Self::default()
        };
        let mut filled = cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.trim().is_empty())
            .peekable();
        if filled.peek().is_none() || is_total(cells) {
            return Ok(None);
        }
        for (at, cell) in filled {
            let extra = || {
                "it has more cells than there are headings; quote a cell that holds the separator"
                    .to_owned()
            };
            let (heading, column) = columns.get(at).ok_or_else(extra)?;
            if *column == Column::Nameless {
                return Err(format!(
                    "column {} needs a heading in Latin letters, which becomes a label's key",
                    at + 1
                ));
            }
            // A quote that is never closed swallows the rows after it, passwords included.
            if cell.trim().contains('\n')
                && cell.contains([',', ';', '\t'])
                && *column != Column::Skipped
            {
                return Err(format!(
                    "the cell under {heading:?} runs over several rows; close its quotes, or give --skip-column"
                ));
            }
            row.take(column, cell)
                .map_err(|why| format!("the cell under {heading:?} {why}"))?;
        }
        if row.uuid.is_none() && row.serial.is_empty() && row.macs.is_empty() {
            return Err(
                "it has no serial number, MAC or UUID; fill one in, or delete the row".to_owned(),
            );
        }
        if row.bmc.is_none() && !row.password.expose().is_empty() {
            return Err(
                "it has a password and no BMC address; fill that in, or give --skip-column"
                    .to_owned(),
            );
        }
        if row.name.is_empty() {
            row.name = row.derived_name();
        }
        Ok(Some(row))
    }

    /// The error continues "the cell". Cells may have slipped by a column, so it quotes none.
    fn take(&mut self, column: &Column, cell: &str) -> Result<(), String> {
        let text = cell.trim();
        match column {
            Column::Name => {
                self.name = text.to_lowercase();
                if !is_subdomain(&self.name) || !is_label_word(&self.name) {
                    return Err(
                        "is no name; use up to 63 letters, digits, hyphens and dots".to_owned()
                    );
                }
            }
            Column::Uuid => {
                self.uuid =
                    Some(identity::plausible(text).ok_or("is no UUID that tells machines apart")?)
            }
            Column::Serial | Column::Mac if is_rounded(text) => {
                return Err("is a number that the spreadsheet has rounded; format the column as text, and enter it again".to_owned());
            }
            Column::Serial if labels::is_placeholder(text) || text.eq_ignore_ascii_case("n/a") => {}
            Column::Serial if text.contains(' ') && !text.contains(|c: char| c.is_numeric()) => {
                return Err("is no serial number; if the row is a note, delete it".to_owned());
            }
            Column::User | Column::Password if text.contains(char::is_control) => {
                return Err(
                    "has a line break or another control character; enter it again".to_owned(),
                );
            }
            Column::Serial => text.clone_into(&mut self.serial),
            Column::Mac if ["-", "n/a"].contains(&&*text.to_lowercase()) => {}
            Column::Mac => {
                let several = || {
                    text.split([',', ';', '/', ' ', '\r', '\n'])
                        .filter(|it| !it.is_empty())
                        .map(mac)
                        .collect()
                };
                let macs: Option<Vec<Mac>> = mac(text).map(|it| vec![it]).or_else(several);
                for mac in
                    macs.ok_or("is no MAC; write its twelve digits, as in 52:54:00:12:34:56")?
                {
                    self.macs
                        .extend(Some(mac).filter(|it| !self.macs.contains(it)));
                }
            }
            Column::BmcAddress => {
                self.bmc = Some(
                    Bmc::parse(text)
                        .ok_or("is no address, host name or https:// URL without a login")?,
                )
            }
            Column::User => text.clone_into(&mut self.user),
            Column::Password => self.password = Sensitive::new(text),
            Column::Label(key) => {
                let value = label_word(text).ok_or("cannot be a label, which has up to 63 Latin letters and digits; correct it, or give --skip-column")?;
                self.labels.insert(key.clone(), value);
            }
            Column::Secret | Column::Nameless | Column::Skipped => {}
        }
        Ok(())
    }

    fn derived_name(&self) -> String {
        let by_serial = Some(labels::slug(&self.serial))
            .filter(|it| is_dns_word(it) && Uuid::parse(it).is_none());
        let by_mac = self
            .macs
            .first()
            .map(|mac| format!("mac-{}", mac.to_string().replace(':', "")));
        let name = self.uuid.map(|it| it.to_string()).or(by_serial).or(by_mac);
        name.unwrap_or_else(|| format!("sn-{}", labels::slug(&self.serial)))
    }
}

/// Only numbers follow its word, so that a machine or a rack that is called `sum` is not dropped.
fn is_total(cells: &StringRecord) -> bool {
    let mut filled = cells.iter().map(str::trim).filter(|it| !it.is_empty());
    let word = filled
        .next()
        .unwrap_or_default()
        .trim_end_matches(':')
        .to_lowercase();
    ["total", "totals", "grand total", "subtotal", "sum"].contains(&&*word)
        && filled.all(|it| it.replace(',', ".").parse::<f64>().is_ok())
}

/// Such as `5.254E+11`, or `5,254E+11`.
fn is_rounded(text: &str) -> bool {
    text.to_uppercase().contains("E+") && text.replace(',', ".").parse::<f64>().is_ok()
}

/// Also with spaces between its bytes, or without their leading zeros.
fn mac(text: &str) -> Option<Mac> {
    let bytes = Vec::from_iter(text.split([':', '-', ' ']));
    let padded =
        (bytes.len() == 6).then(|| String::from_iter(bytes.iter().map(|it| format!("{it:0>2}"))));
    Mac::parse(
        padded
            .as_deref()
            .filter(|_| !bytes.contains(&""))
            .unwrap_or(text),
    )
}

impl Bmc {
    fn parse(text: &str) -> Option<Self> {
        let (address, is_url) = (text.to_lowercase(), text.contains("://"));
        if let Ok(host) = text.parse::<IpAddr>() {
            return Some(Self {
                address,
                host: host.to_string(),
                port: None,
                is_url,
            });
        }
        // A scheme that URL parsers do not know keeps them from reading `010` as octal.
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let url = reqwest::Url::parse(&format!("bmc://{rest}")).ok()?;
        let host = url.host_str()?.trim_matches(['[', ']']).to_lowercase();
        let is_name = is_subdomain(&host) && host.contains(|c: char| c.is_ascii_alphabetic());
        let is_plain = url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && (is_url || url.path().is_empty());
        let is_web = ["http", "https"].contains(&&*scheme.to_lowercase());
        // A Redfish path is case-sensitive.
        let address = if is_url { text.to_owned() } else { address };
        (is_plain && is_web && (is_name || host.parse::<IpAddr>().is_ok())).then(|| Self {
            address,
            host,
            port: url.port(),
            is_url,
        })
    }
}
