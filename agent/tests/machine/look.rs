use std::fs;

use ironwake_wire::Content;

use crate::image::{Host, Image, MIB, TALOS};

fn look_after(prepare: impl Fn(&Image)) -> Content {
    let host = Host::new();
    prepare(&host.disk("sda", 32 * MIB));
    host.look()[0]
}

fn look_at_table(table: &str) -> Content {
    look_after(|disk| drop(disk.feed("sfdisk", table)))
}

#[test]
fn talos_is_known_by_any_label_of_its_own() {
    assert_eq!(look_at_table(TALOS), Content::Talos);
    for label in ["META", "STATE", "EPHEMERAL"] {
        assert_eq!(
            look_at_table(&format!("label: gpt\nname={label}")),
            Content::Talos
        );
    }
    let linux = "label: gpt\nsize=4M, name=EFI\nsize=4M, name=BOOT\nname=METADATA";
    assert_eq!(look_at_table(linux), Content::Other);
}

#[test]
fn a_damaged_talos_is_talos_and_one_that_was_reset_is_not() {
    for (offset, length, content) in [(512, 512, Content::Talos), (0, 1 << 20, Content::Other)] {
        let seen = look_after(|disk| {
            disk.feed("sfdisk", TALOS);
            disk.write(offset, &vec![0; length]);
        });
        assert_eq!(seen, content);
    }
}

#[test]
fn blank_other_and_unreadable() {
    assert_eq!(look_after(|_| ()), Content::Blank);
    assert_eq!(
        look_after(|disk| disk.write(0, &vec![0xff; 32 << 20])),
        Content::Blank
    );
    assert_eq!(look_after(|disk| drop(disk.run("mkswap"))), Content::Other);
    assert_eq!(
        look_after(|disk| fs::remove_file(&disk.0).unwrap()),
        Content::Unreadable
    );
}
