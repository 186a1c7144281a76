//! A machine: firmware, the agent and Talos, each reduced to what the server can observe.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ironwake_api::{Disk, DiskIndex, Hardware, Mac, Sensitive, WipeMode};
use ironwake_installer::meta::stamp_in;
use ironwake_plan::Peer;
use ironwake_talos::{Config, InstallTarget, Pick};
use ironwake_wire::{
    Activity, Content, Image, Interface, LoadFault, LoadOrder, Order, Registration, Sighting,
    TpmProof, WipeOrder,
};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};

use super::operator::BASE;
use crate::boot::{ConfigRequest, Refusal, ScriptRequest, Service};

/// It gives [`BASE`] to whoever asks.
pub const OTHER_SERVER: &str = "http://192.0.2.200/";

#[derive(Clone, Debug, PartialEq)]
pub enum Runs {
    Off,
    Firmware,
    Registering(String),
    Agent(String, Activity),
    Installer(String),
    /// Whatever is on the disks, or nothing.
    Disk,
    /// Talos has found an earlier install, and was told to stop if it does.
    Halted,
    /// A kexec has left it dead.
    Hung,
}

/// Something that happened to a machine's disks or power.
#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Wiped(String, Content, WipeMode),
    Installed(String, Content),
    PoweredOn,
    Interrupted(Runs),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Talos {
    #[default]
    Reboots,
    /// And none of its reports arrives.
    Kexecs,
    KexecsAndReports,
    FailsToInstall,
    /// It asks again at each step.
    CannotLoadConfig,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kexec {
    #[default]
    Works,
    IsRefused,
    Hangs,
}

/// What is on a disk, told apart from all that has ever been on any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Writing {
    pub number: u64,
    pub stamp: String,
    /// The number of the install that it is, or that wrote it.
    pub install: Option<u64>,
    /// The token in that install's config.
    pub token: String,
}

impl Writing {
    pub fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        Self {
            number: COUNT.fetch_add(1, Relaxed),
            ..Self::default()
        }
    }
}

/// Something that was wiped or installed over.
#[derive(Clone, Debug)]
pub struct Loss {
    pub serial: String,
    pub writing: Writing,
    pub was_in_etcd: bool,
}

#[derive(Clone)]
pub struct Machine {
    pub number: u8,
    pub uuid: String,
    pub macs: Vec<String>,
    pub disks: Vec<(Disk, Content)>,
    /// By the disk's serial number. Content with no entry has no partition table.
    pub writings: BTreeMap<String, Writing>,
    pub losses: Vec<Loss>,
    pub is_in_etcd: bool,
    /// The last part of its DHCP address.
    pub lease: u8,
    pub runs: Runs,
    pub talos: Talos,
    /// It has booted from its disk, and has yet to get that event through.
    pub has_news: bool,
    pub can_netboot: bool,
    pub wipe_error: Option<String>,
    /// Polls that a wipe takes.
    pub wipe_length: u8,
    pub kexec: Kexec,
    pub serial: String,
    pub tpm: Option<Arc<EcdsaKeyPair>>,
    /// As `serve` finds it in its table of neighbours, if not its first NIC's.
    pub sender_mac: Option<String>,
    /// Addresses at which its agent finds another Talos.
    pub taken_addresses: Vec<IpAddr>,
    pub netboots: usize,
    pub has_bmc: bool,
    pub bmc_password: Option<String>,
    pub deeds: Vec<Deed>,
    pub name: String,
    /// Its last boot script, or the command line of a kexec since.
    pub script: String,
    pub config: String,
    /// Every request that the agent has made, for replaying.
    pub history: Vec<(Runs, Registration)>,
    wipe: Option<WipeOrder>,
    /// The disks as its agent has reported or wiped them.
    seen: Vec<(Disk, Content)>,
    pub loaded: Option<LoadOrder>,
}

pub fn disk(name: &str, serial: &str, gigabytes: u64) -> Disk {
    Disk {
        device_name: format!("/dev/{name}"),
        r#type: "SSD".into(),
        size: gigabytes * 1_000_000_000,
        serial_number: serial.into(),
        wwid: format!("naa.{serial}"),
        transport: "sata".into(),
        bus_path: format!("/pci0000:00/{serial}"),
        ..Disk::default()
    }
}

pub fn new_tpm() -> Option<Arc<EcdsaKeyPair>> {
    let (kind, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
    let key = EcdsaKeyPair::generate_pkcs8(kind, random).unwrap();
    Some(
        EcdsaKeyPair::from_pkcs8(kind, key.as_ref(), random)
            .unwrap()
            .into(),
    )
}

impl Machine {
    /// Off, with a blank system disk and a larger disk of data.
    pub fn new(number: u8) -> Self {
        let uuid = format!("a1b2c3{number:02x}-1122-4344-8566-778899aabbcc");
        Self {
            number,
            name: uuid.clone(),
            uuid,
            macs: vec![format!("52:54:00:00:00:{number:02x}")],
            disks: vec![
                (disk("sda", &format!("SYS{number}"), 100), Content::Blank),
                (disk("sdb", &format!("DATA{number}"), 900), Content::Other),
            ],
            writings: BTreeMap::new(),
            losses: Vec::new(),
            is_in_etcd: false,
            lease: number,
            runs: Runs::Off,
            talos: Talos::default(),
            has_news: false,
            can_netboot: true,
            wipe_error: None,
            wipe_length: 2,
            kexec: Kexec::default(),
            serial: String::new(),
            tpm: None,
            sender_mac: None,
            taken_addresses: Vec::new(),
            netboots: 0,
            has_bmc: false,
            bmc_password: None,
            deeds: Vec::new(),
            script: String::new(),
            config: String::new(),
            history: Vec::new(),
            wipe: None,
            seen: Vec::new(),
            loaded: None,
        }
    }

    pub fn address(&self) -> IpAddr {
        IpAddr::from([192, 0, 2, self.lease])
    }

    /// Odd numbers are behind a router.
    pub fn peer(&self) -> Peer {
        let own = self.number.is_multiple_of(2).then(|| &self.macs[0]);
        Peer {
            address: self.address(),
            mac: self
                .sender_mac
                .as_ref()
                .or(own)
                .and_then(|mac| Mac::parse(mac)),
        }
    }

    pub fn has_talos(&self) -> bool {
        self.disks
            .iter()
            .any(|(_, content)| *content == Content::Talos)
    }

    pub fn is_node(&self) -> bool {
        self.runs == Runs::Disk && self.has_talos()
    }

    pub fn inventory(&self) -> Vec<Disk> {
        self.disks.iter().map(|(disk, _)| disk.clone()).collect()
    }

    /// Puts something new on a disk, as a person or a workload would.
    pub fn write(&mut self, position: usize, content: Content, writing: Writing) {
        self.disks[position].1 = content;
        (self.writings).insert(self.disks[position].0.serial_number.clone(), writing);
    }

    /// Clears a disk for Ironwake, and notes what was on it.
    fn destroy(&mut self, position: usize) {
        let (disk, content) = &mut self.disks[position];
        let was_in_etcd = *content == Content::Talos && std::mem::take(&mut self.is_in_etcd);
        let serial = disk.serial_number.clone();
        if let Some(writing) = self.writings.remove(&serial) {
            self.losses.push(Loss {
                serial,
                writing,
                was_in_etcd,
            });
        }
        *content = Content::Blank;
    }

    pub fn report(&self) -> Registration {
        let mut hardware = Hardware {
            firmware: "uefi".into(),
            ..Hardware::default()
        };
        hardware.system.uuid = self.uuid.clone();
        hardware.system.serial_number = self.serial.clone();
        hardware.storage.devices = self.inventory();
        let nic = |mac: &String| Interface {
            mac: mac.clone(),
            ..Interface::default()
        };
        hardware.network.interfaces = self.macs.iter().map(nic).collect();
        let sighting = |(disk, content): &(Disk, Content)| {
            let mut seen = Sighting::new(&disk.device_name, *content);
            let writing = self.writings.get(&disk.serial_number);
            if let Some(writing) = writing.filter(|_| *content != Content::Blank) {
                (seen.table, seen.stamp) = (format!("{:x}", writing.number), writing.stamp.clone());
            }
            seen
        };
        Registration {
            hardware,
            hostname: String::new(),
            look: self.disks.iter().map(sighting).collect(),
            has_bmc: self.has_bmc,
            tpm: None,
        }
    }

    pub async fn step(&mut self, service: &Service) {
        let before = self.runs.clone();
        if matches!(before, Runs::Registering(_) | Runs::Agent(..))
            && self.history.last().is_none_or(|(last, _)| *last != before)
        {
            self.history.push((before.clone(), self.report()));
        }
        let next = match before {
            Runs::Off | Runs::Disk | Runs::Halted | Runs::Hung => return,
            Runs::Firmware => Ok(self.netboot(service)),
            Runs::Registering(token) => self.register(service, &token).await,
            Runs::Agent(token, activity) => self.poll(service, token, activity).await,
            Runs::Installer(url) => self.install(service, &url).await,
        };
        match next {
            Ok(next) => self.runs = next,
            Err(Refusal::BadToken | Refusal::SessionOver) => self.runs = Runs::Firmware,
            Err(_) => {}
        }
    }

    fn netboot(&mut self, service: &Service) -> Runs {
        if !self.can_netboot {
            return Runs::Disk;
        }
        let request = ScriptRequest {
            uuid: self.uuid.clone(),
            mac: self.macs[0].replace(':', "-"),
            ..ScriptRequest::default()
        };
        self.script = service.script(&request, self.peer()).unwrap_or_default();
        (self.netboots, self.loaded) = (self.netboots + 1, None);
        self.start()
    }

    pub fn arg(&self, name: &str) -> Option<String> {
        ironwake_lab::argument(&self.script, name)
    }

    /// Runs the kernel that [`Self::script`] names.
    fn start(&self) -> Runs {
        let url = (self.arg("talos.config.oauth.device_auth_url=")).or(self.arg("talos.config="));
        match (self.arg("ironwake.token="), url) {
            (Some(token), _) => Runs::Registering(token),
            (_, Some(_)) if self.has_talos() => match self.arg("talos.halt_if_installed=1") {
                Some(_) => Runs::Halted,
                None => Runs::Disk,
            },
            (_, Some(url)) => Runs::Installer(url),
            _ if self.script.contains("waiting=1") => Runs::Firmware,
            _ => Runs::Disk,
        }
    }

    async fn register(&mut self, service: &Service, token: &str) -> Result<Runs, Refusal> {
        let prove = |key: &Arc<EcdsaKeyPair>| {
            let signature = key.sign(&SystemRandom::new(), TpmProof::message(token).as_bytes());
            TpmProof::new(key.public_key().as_ref(), signature.unwrap().as_ref())
        };
        let tpm = self.tpm.as_ref().map(prove);
        let report = Registration {
            tpm,
            ..self.report()
        };
        let registered = service.register(token, report, self.peer()).await?;
        (self.name, self.seen) = (registered.server, self.disks.clone());
        Ok(Runs::Agent(registered.token, Activity::Idle))
    }

    fn load(&mut self, load: LoadOrder) -> Activity {
        let is_same = |((disk, content), (seen, held)): (&(Disk, Content), &(Disk, Content))| {
            disk == seen && (*held != Content::Blank || content == held)
        };
        let is_as_seen =
            self.disks.len() == self.seen.len() && self.disks.iter().zip(&self.seen).all(is_same);
        let order = load.id.clone();
        let fault = match load.address.filter(|it| self.taken_addresses.contains(it)) {
            _ if !is_as_seen => LoadFault::DisksChanged,
            Some(address) => LoadFault::AddressTaken(address),
            None if load.image.is_some() && self.kexec == Kexec::IsRefused => {
                LoadFault::Kexec("it is not signed".into())
            }
            None => {
                self.loaded = Some(load);
                return Activity::Loaded { order };
            }
        };
        Activity::LoadFailed { order, fault }
    }

    async fn poll(
        &mut self,
        service: &Service,
        token: String,
        activity: Activity,
    ) -> Result<Runs, Refusal> {
        let answer = async { service.poll(&service.session(&token)?, &activity).await }.await;
        let next = match activity {
            // A wipe runs to its end, whatever the server says.
            Activity::Wiping { order, percent } if percent < self.wipe_length => Activity::Wiping {
                order,
                percent: percent + 1,
            },
            Activity::Wiping { .. } => self.finish_wipe(),
            _ => match answer? {
                Order::Wait { .. } => Activity::Idle,
                Order::Reboot { .. } => return Ok(Runs::Firmware),
                Order::Load(load) => self.load(load),
                Order::Kexec if self.kexec == Kexec::Hangs => return Ok(Runs::Hung),
                Order::Kexec => {
                    self.script = self.image().unwrap().args.expose().to_owned();
                    return Ok(self.start());
                }
                Order::SetUpBmc { password, .. } => {
                    self.bmc_password = Some(password.expose().to_owned());
                    let address = format!("198.51.100.{}", self.number);
                    Activity::BmcReady { address, port: 623 }
                }
                Order::Wipe(wipe) => Activity::Wiping {
                    order: self.wipe.insert(wipe).id.clone(),
                    percent: 1,
                },
            },
        };
        Ok(Runs::Agent(token, next))
    }

    fn finish_wipe(&mut self) -> Activity {
        let WipeOrder {
            id: order,
            mode,
            disks,
            unless_talos,
        } = self.wipe.take().unwrap();
        if let Some(error) = self.wipe_error.clone() {
            return Activity::WipeFailed { order, error };
        }
        let inventory = self.inventory();
        let index = DiskIndex::new(&inventory);
        let position = |id| {
            inventory
                .iter()
                .position(|disk| Some(disk) == index.find(id))
        };
        let targets = Vec::from_iter(disks.iter().map(|id| position(id).unwrap()));
        let mut found = targets.iter().map(|position| &self.disks[*position]);
        if let Some((disk, _)) = found.find(|it| unless_talos && it.1 == Content::Talos) {
            let device = disk.device_name.clone();
            return Activity::FoundTalos { order, device };
        }
        for position in targets {
            let (disk, content) = &self.disks[position];
            (self.deeds).push(Deed::Wiped(disk.serial_number.clone(), *content, mode));
            self.destroy(position);
            (self.seen.get_mut(position).into_iter()).for_each(|it| it.1 = Content::Blank);
        }
        Activity::Wiped { order }
    }

    pub async fn fetch(&self, service: &Service, url: &str) -> Result<Sensitive, Refusal> {
        let request = ConfigRequest {
            uuid: self.uuid.clone(),
            token: Sensitive::new(url.split_once("token=").map_or("", |(_, token)| token)),
            ..ConfigRequest::default()
        };
        if !url.contains("/install/") {
            return service.config(&request, self.peer()).await;
        }
        service.authorize(&request, self.peer()).await?;
        Ok(self
            .image()
            .and_then(|it| it.config.clone())
            .unwrap_or_default())
    }

    fn image(&self) -> Option<&Image> {
        self.loaded.as_ref()?.image.as_deref()
    }

    async fn install(&mut self, service: &Service, url: &str) -> Result<Runs, Refusal> {
        self.config = match url.starts_with(OTHER_SERVER) {
            true => BASE.to_owned(),
            false => self.fetch(service, url).await?.expose().to_owned(),
        };
        match self.talos {
            Talos::FailsToInstall => return Ok(Runs::Firmware),
            Talos::CannotLoadConfig => return Ok(Runs::Installer(url.into())),
            _ => {}
        }
        let inventory = self.inventory();
        let config = Config::parse(&self.config).unwrap();
        let device = match config.install_target() {
            InstallTarget::Device(device) => device,
            InstallTarget::Selector(selector) => match selector.pick(&inventory) {
                Pick::Disk(disk) => disk.device_name.clone(),
                // Talos refuses such a config, and asks again.
                _ => return Ok(Runs::Installer(url.into())),
            },
            InstallTarget::Unnamed => panic!("the config names no disk"),
        };
        let position = (inventory.iter().position(|disk| disk.device_name == device)).unwrap();
        let (disk, content) = &self.disks[position];
        (self.deeds).push(Deed::Installed(disk.serial_number.clone(), *content));
        self.destroy(position);
        let mut writing = Writing::new();
        let token = self
            .config
            .lines()
            .find_map(|it| it.trim().strip_prefix("token: "));
        (writing.stamp, writing.token) = (
            stamp_in(&self.script).unwrap_or_default(),
            token.unwrap_or_default().to_owned(),
        );
        writing.install = Some(writing.number);
        self.write(position, Content::Talos, writing);
        self.is_in_etcd = config.is_control_plane();
        self.has_news = self.talos == Talos::KexecsAndReports;
        Ok(match self.talos {
            Talos::Reboots => Runs::Firmware,
            _ => Runs::Disk,
        })
    }
}
