//! A report as text.

use ironwake_plan::config::Change;
use ironwake_text::one_line;

use crate::explain::report::{Environment, Report};

/// A longer first column is not padded, so that one long field does not push all others aside.
const MAX_PADDING: usize = 48;

pub fn write(report: &Report) -> String {
    let about = |texts: &[String]| texts.iter().map(|text| format!("It {text}")).collect();
    let classes = report.classes.iter().map(|class| {
        let verdict = if class.matches { "" } else { "no: " };
        (class.name.clone(), format!("{verdict}{}", class.reason))
    });
    let layers = (report.layers.iter().zip(1..))
        .map(|(layer, number)| (format!("{number}. {}", layer.name), layer.reason.clone()));
    let changes =
        (report.changes.iter()).map(|change| (change.field.to_string(), describe(change)));
    let values = report.values.iter().map(|used| {
        let value = used
            .value
            .as_ref()
            .map_or("<redacted>".to_owned(), |text| format!("{text:?}"));
        (
            used.reference.clone(),
            format!("{value} from {}, in a patch of {}", used.from, used.layer),
        )
    });
    let disk = report
        .install_disk
        .iter()
        .map(|disk| match disk.device.as_str() {
            "" => format!("Not known: {}", disk.reason),
            device => format!("{device}: {}", disk.reason),
        });
    let sections = [
        ("Classes", columns(classes)),
        ("Layers, in order", columns(layers)),
        ("Changed fields", columns(changes)),
        ("Values", columns(values)),
        ("Install disk", disk.collect()),
        ("Environment", environment(&report.environment)),
        ("Next boot", vec![report.next_boot.clone()]),
        ("Delivered config", delivered(report)),
        ("Warnings", about(&report.warnings)),
        (
            "Errors, which keep it from getting a config",
            about(&report.errors),
        ),
    ];
    let mut text = one_line(&heading(report)) + "\n";
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("\n{title}\n");
        text.extend(lines.iter().map(|line| format!("  {}\n", one_line(line))));
    }
    text
}

fn heading(report: &Report) -> String {
    let state = match (&report.claim, &report.claimable_by) {
        (Some(claim), _) => format!("is allocated to {claim}"),
        (None, Some(set)) => format!("is not allocated; ServerSet {set} could take it"),
        (None, None) => "is not allocated".to_owned(),
    };
    let class = (report.selected_class.as_ref()).map_or_else(String::new, |class| {
        format!("; the selected class is {class}")
    });
    format!("Server {} {state}{class}", report.server)
}

fn columns(rows: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let rows: Vec<(String, String)> = rows.collect();
    let widths = rows.iter().map(|(first, _)| first.chars().count());
    let width = widths
        .filter(|width| *width <= MAX_PADDING)
        .max()
        .unwrap_or(0);
    (rows
        .iter()
        .map(|(first, rest)| format!("{first:width$}  {rest}")))
    .collect()
}

fn describe(change: &Change) -> String {
    let mut text = match &change.value {
        None => format!("removed by {}", change.layer),
        Some(items) if change.appends => format!("gains {items} from {}", change.layer),
        Some(value) => format!("{value} from {}", change.layer),
    };
    for earlier in &change.overrode {
        text += &format!(", over {} from {}", earlier.value, earlier.layer);
    }
    text
}

fn environment(environment: &Environment) -> Vec<String> {
    let boots = match (&environment.talos_version, environment.exists) {
        (_, false) => "It does not exist".to_owned(),
        (Some(version), true) => format!("It boots Talos {version}"),
        (None, true) => "Its kernel's URL does not tell the Talos version".to_owned(),
    };
    let installs =
        (environment.installer_image.iter()).map(|image| format!("The config installs {image}"));
    [
        format!("{}: {}", environment.name, environment.reason),
        boots,
    ]
    .into_iter()
    .chain(installs)
    .collect()
}

fn delivered(report: &Report) -> Vec<String> {
    match &report.delivered {
        None => Vec::new(),
        Some(delivered) if delivered.up_to_date => vec!["It is up to date".to_owned()],
        Some(delivered) => {
            let cure = format!(
                "A config is delivered once. `ironwake reprovision {}` wipes the machine and \
                 installs the current one",
                report.server
            );
            delivered
                .differences
                .iter()
                .cloned()
                .chain([cure])
                .collect()
        }
    }
}
