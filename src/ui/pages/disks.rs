//! A machine's disks, and what becomes of each.

use ironwake_api::{Disk, format_bytes};
use ironwake_plan::wipe::Fate;
use maud::{Markup, html};

use crate::ops::Content;
use crate::ops::{Preview, PreviewedDisk};
use crate::ui::parts::{clean, joined};

/// What to call a disk that a wipe takes.
#[derive(Clone, Copy)]
pub enum Wiped {
    /// The wipe is ordered, or is being confirmed.
    Now,
    Later(&'static str),
    /// The server is Available, though this disk may have been protected at its wipe.
    Already,
}

pub fn table(preview: &Preview, install: Option<&Disk>, wiped: Wiped) -> Markup {
    html! {
        table.rows.disks {
            tbody { @for PreviewedDisk { disk, fate, content } in &preview.disks {
                @let transport = Some(&*disk.transport).filter(|it| !it.eq_ignore_ascii_case(&disk.r#type));
                tr {
                    td.name {
                        b.mono { (clean(&disk.device_name)) }
                        small { (joined([&*format_bytes(disk.size), &disk.r#type, transport.unwrap_or_default()])) }
                    }
                    td.model {
                        (clean(&disk.product_name))
                        small.mono title=(clean(&disk.wwid)) { (clean(&disk.serial_number)) }
                    }
                    td.marks { div.tags {
                        @if install == Some(*disk) { span.tag.accent { "Install disk" } }
                        @match content {
                                    Content::Talos => { span.tag { "Holds Talos" } }
                                    Content::Data => { span.tag { "Holds data" } }
                                    Content::Blank if !matches!(wiped, Wiped::Already) => { span.tag { "Blank" } }
                                    _ => {}
                                }
                        @match (fate, wiped) {
                            (Fate::Wiped, Wiped::Now) => { span.tag.danger { "To be wiped" } }
                            (Fate::Wiped, Wiped::Already) if *content == Content::Blank => { span.tag { "Clean" } }
                                    (Fate::Wiped, Wiped::Already) => { span.tag { "Not protected" } }
                                    (Fate::Wiped, Wiped::Later(when)) => { span.tag { (when) } }
                            (Fate::WipedIfTalos, _) => { span.tag { "Kept, unless it has Talos's system partitions" } }
                            (Fate::Protected, _) => { span.tag.good { "Protected" } }
                            (kept, _) => { span.tag.good { "Kept: " (kept) } }
                        }
                    } }
                }
            } }
        }
    }
}
