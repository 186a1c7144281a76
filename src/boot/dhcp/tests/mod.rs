//! Requests are built, and answers read, by another implementation of DHCP.

mod sockets;

use std::net::Ipv4Addr;

use dhcproto::v4::{DhcpOption, Message, MessageType, Opcode, OptionCode};
use dhcproto::{Decodable, Encodable};
use ironwake_api::Mac;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::net::listen::Route;

const MAC: Mac = Mac([0x52, 0x54, 0, 0, 0, 1]);
const OWN: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
const SCRIPT: &str = "http://192.0.2.2:8081/boot.ipxe";
const BINARIES: [&str; 4] = ["undionly.kpxe", "snp.efi", "ipxe.efi", "snp-arm64.efi"];

const PXE: (u8, &[u8]) = (60, b"PXEClient");
const HTTP: (u8, &[u8]) = (60, b"HTTPClient:Arch:00016:UNDI:003001");
const BIOS: (u8, &[u8]) = (93, &[0, 0]);
const UEFI: (u8, &[u8]) = (93, &[0, 7]);
const IPXE: (u8, &[u8]) = (77, b"iPXE");

type Raw<'a> = &'a [(u8, &'a [u8])];

fn options() -> Options {
    Options {
        interface: Interface {
            name: "eth0".to_owned(),
            address: OWN,
            broadcasts: vec![[192, 0, 2, 255].into()],
        },
        server: OWN,
        http_base: "http://192.0.2.2:8081".to_owned(),
        ports: Ports::Both,
        allow: Vec::new(),
        deny: Vec::new(),
    }
}

fn files(names: &[&str]) -> BootFiles {
    let add = |files: BootFiles, name: &&str| files.with_file(name, "iPXE".into());
    names.iter().fold(BootFiles::default(), add)
}

fn responder() -> Responder {
    Responder::new(options(), files(&BINARIES)).unwrap()
}

/// The options are raw, since firmware sends ones that no library would.
fn request(kind: MessageType, relay: [u8; 4], options: Raw) -> Vec<u8> {
    let mut message = Message::default();
    message.set_xid(0x1234_5678).set_chaddr(&MAC.0);
    message.set_giaddr(relay);
    let mut packet = message.to_vec().unwrap();
    packet.truncate(240);
    packet.extend([53, 1, kind.into()]);
    for (code, value) in options {
        packet.extend([*code, value.len() as u8]);
        packet.extend(*value);
    }
    packet.push(255);
    packet
}

fn discover(options: Raw) -> Vec<u8> {
    request(MessageType::Discover, [0; 4], options)
}

fn route(peer: &str, local: &str) -> Route {
    Route {
        peer: peer.parse().unwrap(),
        local: local.parse().unwrap(),
    }
}

fn broadcast(responder: &Responder, packet: &[u8]) -> Result<Answer, Silence> {
    responder.answer(Port::Dhcp, route("0.0.0.0:68", "255.255.255.255"), packet)
}

fn decode(packet: &[u8]) -> Message {
    Message::from_bytes(packet).unwrap()
}

/// The file on offer, which must be the same in both places.
fn offered(options: Raw) -> Result<String, Silence> {
    let offer = decode(&broadcast(&responder(), &discover(options))?.packet);
    let file = offer.fname_str().unwrap().unwrap().trim_end_matches('\0');
    let named = DhcpOption::BootfileName(file.into());
    assert_eq!(offer.opts().get(OptionCode::BootfileName), Some(&named));
    Ok(file.to_owned())
}

#[test]
fn a_raspberry_pis_eeprom_gets_no_x86_file_and_its_uefi_firmware_gets_ipxe() {
    for guid in [b"\0RPi4456789abcdef", b"\0RPi5456789abcdef"] {
        assert!(offered(&[PXE, BIOS, (97, guid)]).is_err());
        let uefi = offered(&[PXE, (93, &[0, 11]), (97, guid)]);
        assert_eq!(uefi.ok().as_deref(), Some("snp-arm64.efi"));
    }
}

#[test]
fn each_kind_of_client_gets_what_it_can_run() {
    let cases: &[(Raw, &str)] = &[
        (&[PXE, BIOS], "undionly.kpxe"),
        (&[PXE], "undionly.kpxe"),
        (&[PXE, UEFI], "snp.efi"),
        (&[PXE, (93, &[0, 9])], "snp.efi"),
        (&[PXE, (93, &[0, 6, 0, 7])], "snp.efi"),
        (&[(60, b"PXEClient:Arch:00007:UNDI:003016")], "snp.efi"),
        (&[(60, b"PXEClient:Arch:00007"), (93, &[7])], "snp.efi"),
        (&[(60, b"PXEClient:Arch:00000"), UEFI], "snp.efi"),
        (&[(60, b"PXECl"), UEFI, (60, b"ient")], "snp.efi"),
        (&[PXE, (93, &[0, 11])], "snp-arm64.efi"),
        (&[(60, b"U-Boot.armv8"), (93, &[0, 22])], "snp-arm64.efi"),
        (&[HTTP], "http://192.0.2.2:8081/tftp/snp.efi"),
        (
            &[HTTP, (93, &[0, 19])],
            "http://192.0.2.2:8081/tftp/snp-arm64.efi",
        ),
        (&[PXE, BIOS, IPXE], SCRIPT),
        (&[PXE, UEFI, IPXE], SCRIPT),
        (&[PXE, UEFI, (77, b"\x04iPXE")], SCRIPT),
    ];
    for (options, file) in cases {
        assert_eq!(offered(options).as_deref(), Ok(*file), "{options:?}");
    }
}

#[test]
fn ipxe_is_judged_by_its_features() {
    let (http, bzimage, efi) = ([0x13, 1, 1], [0x18, 1, 1], [0x24, 1, 1]);
    let with = |platform, class, features: &[[u8; 3]]| {
        offered(&[PXE, platform, class, (175, features.as_flattened())]).unwrap()
    };
    assert_eq!(with(BIOS, (77, b"renamed"), &[http, bzimage]), SCRIPT);
    assert_eq!(with(UEFI, IPXE, &[http, efi]), SCRIPT);
    assert_eq!(with(BIOS, IPXE, &[http]), "undionly.kpxe");
    assert_eq!(with(BIOS, IPXE, &[bzimage]), "undionly.kpxe");
    assert_eq!(with(UEFI, IPXE, &[efi]), "snp.efi");
}

#[test]
fn debians_undionly_is_not_offered_to_itself() {
    let captured = b"\xb1\x05\x01\x1a\xf4\x10\x00\xeb\x03\x01\x00\x00\x26\x01\x01\x17\x01\x01\
        \x27\x01\x01\x22\x01\x01\x13\x01\x01\x14\x01\x01\x11\x01\x01\x19\x01\x01\x29\x01\x01\
        \x10\x01\x02\x21\x01\x01\x15\x01\x01\x18\x01\x01\x12\x01\x01";
    let file = offered(&[PXE, BIOS, IPXE, (175, captured)]);
    assert_eq!(file.as_deref(), Ok(SCRIPT));
}

#[test]
fn an_offer_names_the_server_and_no_address() {
    let answer = broadcast(&responder(), &discover(&[PXE, BIOS])).unwrap();
    assert_eq!(answer.route, route("255.255.255.255:68", "192.0.2.2"));
    let offer = decode(&answer.packet);
    assert_eq!(offer.opcode(), Opcode::BootReply);
    assert_eq!((offer.xid(), offer.chaddr()), (0x1234_5678, &MAC.0[..]));
    assert_eq!(offer.yiaddr(), Ipv4Addr::UNSPECIFIED);
    assert_eq!(offer.siaddr(), OWN);
    assert!(offer.flags().broadcast());
    let mut expected = b"\x35\x01\x02\x36\x04\xc0\x00\x02\x02\x3c\x09PXEClient\
        \x2b\x04\x06\x01\x08\xff\x43\x0dundionly.kpxe\x00\xff"
        .to_vec();
    expected.resize(60, 0);
    assert_eq!(answer.packet[240..], expected);
}

#[test]
fn uefi_gets_its_own_class_back_and_no_discovery_control() {
    for (asked, class) in [(PXE, "PXEClient"), (HTTP, "HTTPClient")] {
        let answer = broadcast(&responder(), &discover(&[asked, UEFI])).unwrap();
        let offer = decode(&answer.packet);
        let class = DhcpOption::ClassIdentifier(class.into());
        assert_eq!(offer.opts().get(OptionCode::ClassIdentifier), Some(&class));
        assert_eq!(offer.opts().get(OptionCode::VendorExtensions), None);
    }
}

#[test]
fn only_a_well_formed_uuid_is_repeated() {
    for (uuid, repeated) in [(&[0; 17][..], true), (&[0; 16], false), (&[1; 17], false)] {
        let answer = broadcast(&responder(), &discover(&[PXE, (97, uuid)])).unwrap();
        let offer = decode(&answer.packet);
        assert_eq!(offer.opts().get(97.into()).is_some(), repeated, "{uuid:?}");
    }
}

#[test]
fn a_torn_last_option_and_overloaded_fields_are_read() {
    let mut packet = discover(&[PXE, (52, &[3])]);
    packet[44..48].copy_from_slice(&[93, 2, 0, 7]);
    packet.pop();
    packet.extend([97, 17, 0]);
    assert_eq!(broadcast(&responder(), &packet).unwrap().file, "snp.efi");
    packet[108..114].copy_from_slice(b"\x4d\x04iPXE");
    assert_eq!(broadcast(&responder(), &packet).unwrap().file, SCRIPT);
}

#[test]
fn port_4011_answers_the_packets_source() {
    let packet = request(MessageType::Request, [0; 4], &[PXE, UEFI]);
    for peer in ["192.0.2.50:4011", "198.51.100.50:68"] {
        let asked = route(peer, "192.0.2.3");
        let answer = responder().answer(Port::Pxe, asked, &packet).unwrap();
        assert_eq!((answer.route, answer.file.as_str()), (asked, "snp.efi"));
        let ack = decode(&answer.packet);
        assert_eq!(ack.opts().msg_type(), Some(MessageType::Ack));
    }
}

#[test]
fn a_relay_is_answered_from_the_address_that_it_asked() {
    let circuit: &[u8] = &[1, 2, b'p', b'7'];
    let relay = [198, 51, 100, 1];
    let packet = request(MessageType::Discover, relay, &[PXE, (82, circuit)]);
    for (asked, from) in [("192.0.2.3", "192.0.2.3"), ("192.0.2.255", "192.0.2.2")] {
        let answer = responder().answer(Port::Dhcp, route("192.0.2.1:67", asked), &packet);
        let answer = answer.unwrap();
        assert_eq!(answer.route, route("198.51.100.1:67", from));
        assert_eq!(decode(&answer.packet).giaddr().octets(), relay);
        let last = [&[82, 4], circuit, &[255]].concat();
        assert!(answer.packet.windows(last.len()).any(|bytes| bytes == last));
    }
    for relay in [[127, 0, 0, 1], [224, 0, 0, 1], [255; 4]] {
        let packet = request(MessageType::Discover, relay, &[PXE]);
        assert_eq!(broadcast(&responder(), &packet), Err(Silence::NotForUs));
    }
}

#[test]
fn leases_and_foreign_packets_are_left_alone() {
    let altered = |position: usize, byte| {
        let mut packet = discover(&[PXE]);
        packet[position] = byte;
        packet
    };
    for packet in [
        discover(&[]),
        discover(&[(60, b"MSFT 5.0"), UEFI]),
        request(MessageType::Request, [0; 4], &[PXE]),
        request(MessageType::Release, [0; 4], &[PXE]),
        altered(0, 2),
        altered(2, 200),
        altered(236, 0),
        discover(&[PXE])[..239].to_vec(),
    ] {
        assert_eq!(broadcast(&responder(), &packet), Err(Silence::NotForUs));
    }
}

#[test]
fn nothing_is_offered_that_cannot_boot() {
    let u_boot = (60, &b"U-Boot.arm"[..]);
    for (class, architecture) in [(PXE, 6), (PXE, 27), (u_boot, 0), (u_boot, 21)] {
        let (mac, number) = (MAC, u16::to_be_bytes(architecture));
        let unsupported = Silence::Unsupported { mac, architecture };
        assert_eq!(offered(&[class, (93, &number)]), Err(unsupported));
    }
    let sparse = Responder::new(options(), files(&["ipxe.efi"])).unwrap();
    let answer = broadcast(&sparse, &discover(&[PXE, UEFI])).unwrap();
    assert_eq!(answer.file, "ipxe.efi");
    let silence = broadcast(&sparse, &discover(&[PXE, BIOS])).unwrap_err();
    assert_eq!(
        silence.to_string(),
        "52:54:00:00:00:01 needs ipxe/undionly.kpxe, which the assets folder lacks; \
         run `ironwake assets`"
    );
}

#[test]
fn a_chosen_binary_is_offered_only_to_firmware_that_runs_it() {
    let mut efi = [&b"MZ"[..], &[0; 0x3a], &[0x40, 0, 0, 0]].concat();
    efi.extend(b"PE\0\0\x64\x86");
    let long = "x".repeat(120);
    let files =
        (files(&BINARIES).with_file("own.efi", efi.clone().into())).with_file(&long, efi.into());
    let mut responder = Responder::new(options(), files).unwrap();
    let chosen = ["../absent.efi", &long, "own.efi"].map(str::to_owned);
    responder.choices = Box::new(move |_| chosen.to_vec());
    let offered = |options| {
        let route = route("0.0.0.0:68", "255.255.255.255");
        responder
            .answer(Port::Dhcp, route, &discover(options))
            .unwrap()
    };
    assert_eq!(offered(&[PXE, UEFI]).file, "own.efi");
    assert_eq!(offered(&[PXE, UEFI]).absent, ["../absent.efi"]);
    assert_eq!(offered(&[HTTP]).file, "http://192.0.2.2:8081/tftp/own.efi");
    assert_eq!(offered(&[PXE, BIOS]).file, "undionly.kpxe");
    assert_eq!(offered(&[PXE, UEFI, IPXE]).file, SCRIPT);
}

#[test]
fn denial_outranks_allowance() {
    let answers = |allow: &[&str], deny: &[&str]| {
        let parse = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        let mut options = options();
        (options.allow, options.deny) = (parse(allow), parse(deny));
        let responder = Responder::new(options, files(&BINARIES)).unwrap();
        broadcast(&responder, &discover(&[PXE])).is_ok()
    };
    assert!(answers(&["02:*", "52:54:*"], &["02:*"]));
    assert!(!answers(&["02:*"], &[]));
    assert!(!answers(&["52:54:*"], &["52:54:00:00:00:01"]));
}

#[test]
fn a_url_that_would_be_cut_short_is_refused() {
    let fits = |length| {
        let mut options = options();
        options.http_base = "h".repeat(length);
        Responder::new(options, files(&[])).is_some()
    };
    let longest = 127 - "/tftp/ipxe-arm64.efi".len();
    assert_eq!((fits(longest), fits(longest + 1)), (true, false));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(67),
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_damage_yields_a_lease_or_an_oversized_answer(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..12),
        tail in prop::collection::vec(any::<u8>(), 0..600),
        circuit in prop::collection::vec(any::<u8>(), 0..256),
        cut in 0..900usize,
    ) {
        let mut packet = discover(&[PXE, UEFI, (97, &[0; 17]), (175, &[0x13, 1, 1]), (82, &circuit)]);
        packet.pop();
        packet.extend(tail);
        for (place, byte) in changes {
            *place.get_mut(&mut packet) = byte;
        }
        packet.truncate(cut);
        if let Ok(answer) = broadcast(&responder(), &packet) {
            prop_assert_eq!(&answer.packet[16..20], [0; 4]);
            prop_assert!((300..=1472).contains(&answer.packet.len()));
            prop_assert!([67, 68].contains(&answer.route.peer.port()));
            // Two proxies cannot keep each other busy.
            prop_assert!(broadcast(&responder(), &answer.packet).is_err());
        }
    }
}
