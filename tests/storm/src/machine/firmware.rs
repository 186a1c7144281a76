//! UEFI's PXE, and then iPXE.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ironwake_lab::argument;
use ironwake_wire::tls::ServerKey;

use super::Machine;
use crate::net::dhcp::{self, Answer, Asker, DISCOVER, REQUEST};
use crate::net::{http, tftp};
use crate::site::boot_file;

/// In seconds, between DHCP's attempts.
const DHCP_WAITS: [u64; 5] = [1, 2, 4, 8, 16];
const TFTP_WAIT: Duration = Duration::from_secs(1);
const HTTP_WAIT: Duration = Duration::from_secs(60);
/// In seconds, as in `ipxe/retry.ipxe`.
const SCRIPT_PAUSES: [u64; 6] = [1, 2, 4, 8, 16, 32];

/// What the agent's script tells it.
pub struct AgentBoot {
    pub key: ServerKey,
    pub token: String,
}

impl Machine {
    /// Nothing if the machine falls through to its disk.
    pub(super) async fn netboot(&mut self) -> Option<AgentBoot> {
        let offer = self.ask(DISCOVER, Asker::Firmware, None).await?;
        let Answer { next_server, file } = self.ask(REQUEST, Asker::Firmware, Some(offer)).await?;
        let (address, wait) = (self.identity.address(), self.hastened(TFTP_WAIT));
        let (ipxe, repeats) = tftp::fetch(address, next_server, &file, wait).await?;
        self.rack.retries.fetch_add(repeats.into(), Relaxed);
        assert!(ipxe == boot_file(&file), "{file} came wrong over TFTP");

        let url = self.ask(DISCOVER, Asker::Ipxe, None).await?.file;
        let mut script = self.script(&url).await?;
        script = self.script(&self.chained(&script)).await?;
        let kernel = script.lines().find(|line| line.starts_with("kernel "))?;
        let initrd = script.lines().find(|line| line.starts_with("initrd "))?;
        for line in [kernel, initrd] {
            let url = line.split(' ').find(|word| word.starts_with("http://"))?;
            let content = self.get(url).await?;
            assert!(content == boot_file(url), "{url} came wrong over HTTP");
        }
        let given = |name| argument(kernel, name).expect("only the agent is netbooted here");
        Some(AgentBoot {
            key: ServerKey::parse(&given("ironwake.key="))?,
            token: given("ironwake.token="),
        })
    }

    async fn ask(&mut self, kind: u8, asker: Asker, offer: Option<Answer>) -> Option<Answer> {
        let packet = dhcp::packet(self.identity, kind, asker, self.random.u32(..));
        for wait in DHCP_WAITS.map(Duration::from_secs) {
            // Machines that all gave up sooner than a busy server answers would never get through.
            let is_short = wait < Duration::from_secs(8);
            let wait = if is_short { self.hastened(wait) } else { wait };
            let wait = wait.mul_f64(0.75 + self.random.f64() / 2.0);
            let answer = match &offer {
                None => self.rack.link.discover(&packet, wait).await,
                Some(offer) => {
                    dhcp::confirm(self.identity.address(), offer.next_server, &packet, wait).await
                }
            };
            if answer.is_some() {
                return answer;
            }
            self.rack.retries.fetch_add(1, Relaxed);
        }
        None
    }

    async fn script(&mut self, url: &str) -> Option<String> {
        for pause in SCRIPT_PAUSES {
            if let Some(script) = self.get(url).await {
                return Some(String::from_utf8(script).expect("a script is text"));
            }
            self.retry_after(Duration::from_secs(pause)).await;
        }
        None
    }

    /// The first URL that a script chains to, with iPXE's settings filled in.
    fn chained(&self, script: &str) -> String {
        let line = script.lines().find(|line| line.starts_with("chain "));
        let url = line.and_then(|line| line.split(' ').nth(2));
        let mut parts = url.expect("the script chains to nothing").split("${");
        let mut url = parts.next().unwrap_or_default().to_owned();
        for (setting, rest) in parts.filter_map(|part| part.split_once('}')) {
            url += &match setting {
                "uuid" => self.identity.uuid(),
                "netX/mac:hexhyp" => self.identity.mac_text(0).replace(':', "-"),
                "buildarch" => "x86_64".to_owned(),
                "platform" => "efi".to_owned(),
                _ => String::new(),
            };
            url += rest;
        }
        url
    }

    pub(super) async fn get(&self, url: &str) -> Option<Vec<u8>> {
        let request = http::request(url, None);
        let response = http::exchange(self.identity.address(), None, &request, HTTP_WAIT).await;
        Some(response.ok().filter(|it| it.status == 200)?.body)
    }
}
