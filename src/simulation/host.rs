//! A machine: firmware, the agent and Talos, each reduced to what the server can observe.

use std::net::IpAddr;

use ironwake_agent::wire::{
    Activity, Content, Interface, Order, Registration, SealKey, Sighting, WipeOrder,
};

use super::operator::BASE;
use crate::api::{Disk, Hardware, Mac, Sensitive, WipeMode};
use crate::boot::{ConfigRequest, Refusal, ScriptRequest, Service};
use crate::talos::{Config, InstallTarget, Pick};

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

#[derive(Clone)]
pub struct Host {
    pub number: u8,
    pub uuid: String,
    pub macs: Vec<String>,
    pub disks: Vec<(Disk, Content)>,
    pub runs: Runs,
    pub talos: Talos,
    /// It has booted from its disk, and has yet to get that event through.
    pub has_news: bool,
    pub can_netboot: bool,
    pub wipe_error: Option<String>,
    /// Polls that a wipe takes.
    pub wipe_length: u8,
    pub bmc: Option<std::sync::Arc<SealKey>>,
    pub bmc_password: Option<String>,
    pub deeds: Vec<Deed>,
    pub name: String,
    pub script: String,
    pub config: String,
    /// Every request that the agent has made, for replaying.
    pub history: Vec<(Runs, Registration)>,
    wipe: Option<WipeOrder>,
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

impl Host {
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
            runs: Runs::Off,
            talos: Talos::default(),
            has_news: false,
            can_netboot: true,
            wipe_error: None,
            wipe_length: 2,
            bmc: None,
            bmc_password: None,
            deeds: Vec::new(),
            script: String::new(),
            config: String::new(),
            history: Vec::new(),
            wipe: None,
        }
    }

    pub fn address(&self) -> IpAddr {
        IpAddr::from([192, 0, 2, self.number])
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

    pub fn report(&self) -> Registration {
        let mut hardware = Hardware {
            firmware: "uefi".into(),
            ..Hardware::default()
        };
        hardware.system.uuid = self.uuid.clone();
        hardware.storage.devices = self.inventory();
        let nic = |mac: &String| Interface {
            mac: mac.clone(),
            ..Interface::default()
        };
        hardware.network.interfaces = self.macs.iter().map(nic).collect();
        let sighting = |(disk, content): &(Disk, Content)| Sighting {
            device_name: disk.device_name.clone(),
            content: *content,
        };
        Registration {
            hardware,
            hostname: String::new(),
            look: self.disks.iter().map(sighting).collect(),
            bmc_key: self.bmc.as_ref().map(|key| key.public_key()),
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
            Runs::Off | Runs::Disk | Runs::Halted => return,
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
        self.script = service.script(&request, self.address()).unwrap_or_default();
        let arg = |name| {
            self.script
                .split_whitespace()
                .find_map(|word| word.strip_prefix(name))
        };
        match (arg("ironwake.token="), arg("talos.config=")) {
            (Some(token), _) => Runs::Registering(token.into()),
            (_, Some(_)) if self.has_talos() => match arg("talos.halt_if_installed=") {
                Some("1") => Runs::Halted,
                _ => Runs::Disk,
            },
            (_, Some(url)) => Runs::Installer(url.into()),
            _ if self.script.contains("waiting=1") => Runs::Firmware,
            _ => Runs::Disk,
        }
    }

    async fn register(&mut self, service: &Service, token: &str) -> Result<Runs, Refusal> {
        let registered = service
            .register(token, self.report(), self.address())
            .await?;
        self.name = registered.server;
        Ok(Runs::Agent(registered.token, Activity::Idle))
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
                Order::SetUpBmc { password, .. } => {
                    self.bmc_password = Some(self.bmc.as_ref().unwrap().open(&password).unwrap());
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
        let targets: Vec<&Disk> = disks
            .iter()
            .map(|id| id.find(&inventory).unwrap())
            .collect();
        let mut targets: Vec<_> = self
            .disks
            .iter_mut()
            .filter(|(disk, _)| targets.contains(&disk))
            .collect();
        if let Some((disk, _)) = targets
            .iter()
            .find(|(_, content)| unless_talos && *content == Content::Talos)
        {
            let device = disk.device_name.clone();
            return Activity::FoundTalos { order, device };
        }
        for (disk, content) in &mut targets {
            self.deeds
                .push(Deed::Wiped(disk.serial_number.clone(), *content, mode));
            *content = Content::Blank;
        }
        Activity::Wiped { order }
    }

    pub async fn fetch(&self, service: &Service, url: &str) -> Result<Sensitive, Refusal> {
        let request = ConfigRequest {
            uuid: self.uuid.clone(),
            token: Sensitive::new(url.split_once("token=").map_or("", |(_, token)| token)),
            ..ConfigRequest::default()
        };
        // Odd numbers are behind a router.
        let neighbour = Mac::parse(&self.macs[0]).filter(|_| self.number.is_multiple_of(2));
        service.config(&request, self.address(), neighbour).await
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
        let device = match Config::parse(&self.config).unwrap().install_target() {
            InstallTarget::Device(device) => device,
            InstallTarget::Selector(selector) => match selector.pick(&inventory) {
                Pick::Disk(disk) => disk.device_name.clone(),
                _ => panic!("the selector picks no disk"),
            },
            InstallTarget::Unnamed => panic!("the config names no disk"),
        };
        let (disk, content) = self
            .disks
            .iter_mut()
            .find(|(disk, _)| disk.device_name == device)
            .unwrap();
        self.deeds
            .push(Deed::Installed(disk.serial_number.clone(), *content));
        *content = Content::Talos;
        self.has_news = self.talos == Talos::KexecsAndReports;
        Ok(match self.talos {
            Talos::Reboots => Runs::Firmware,
            _ => Runs::Disk,
        })
    }
}
