//! The real agent's conversation, with a wipe that takes no time.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use ironwake_agent::http::Error;
use ironwake_agent::session::{Action, End, Session};
use ironwake_wire::{
    Activity, Content, Image, LoadFault, LoadOrder, REGISTER_PATH, Registered, Sighting,
};

use super::Machine;
use super::firmware::AgentBoot;
use crate::net::http;
use crate::site::boot_file;

impl Machine {
    /// Gives what the machine kexecs into, or nothing if it reboots.
    pub(super) async fn run_agent(&mut self, boot: AgentBoot) -> Option<Box<Image>> {
        let mut registration = self.identity.registration();
        for slot in 0..self.rack.options.shelved_disks {
            let disk = self.identity.shelved_disk(slot);
            (registration.look).push(Sighting::new(&disk.device_name, Content::Other));
            registration.hardware.storage.devices.push(disk);
        }
        if !self.wipes.is_empty() {
            registration.look[0].content = Content::Blank;
        }
        let mut session = Session::new(boot.token, registration);
        let (mut wiping, mut loaded) = (None, None);
        loop {
            let (request, sent) = (session.request(), Instant::now());
            let url = format!("{}{}", http::base(), request.path);
            let bytes = http::request(&url, Some((request.token, &request.body)));
            let answer = http::exchange(
                self.identity.address(),
                Some(boot.key),
                &bytes,
                request.timeout,
            )
            .await;
            match answer.as_ref().ok().filter(|it| it.status == 200) {
                Some(response) if request.path == REGISTER_PATH => {
                    let registered: Registered = serde_json::from_slice(&response.body).unwrap();
                    self.registrations.push(registered.server);
                    self.count_step();
                }
                Some(_) => {}
                None => drop(self.rack.retries.fetch_add(1, Relaxed)),
            }
            let answer = answer.map_err(|error| Error::Io(http::base(), error));
            let step = session.handle(answer, self.random.u32(..));
            // As in the agent, one heartbeat goes out, and the end of the wipe cuts the pause short.
            if let Some(order) = wiping.take() {
                session.report(Activity::Wiped { order });
                continue;
            }
            let pause = self.hastened(step.pause).saturating_sub(sent.elapsed());
            tokio::time::sleep(pause).await;
            match step.action {
                Action::Ask => {}
                Action::Wipe(order) => {
                    wiping = Some(order.id.clone());
                    self.wipes.push(order);
                    self.count_step();
                }
                Action::SetUpBmc { .. } => panic!("the agent found no BMC"),
                Action::Load(LoadOrder {
                    id: order, image, ..
                }) => {
                    loaded = image;
                    session.report(match self.download(loaded.as_deref()).await {
                        Some(()) => Activity::Loaded { order },
                        None => Activity::LoadFailed {
                            order,
                            fault: LoadFault::Download("no answer".into()),
                        },
                    });
                }
                Action::End(end) => {
                    self.count_step();
                    return loaded.filter(|_| end == End::Kexec);
                }
            }
        }
    }

    async fn download(&self, image: Option<&Image>) -> Option<()> {
        let image = image.expect("these machines can kexec");
        for file in [&image.kernel, &image.initramfs] {
            let url = format!("{}{}", http::base(), file.path);
            assert!(
                self.get(&url).await? == boot_file(&url),
                "{url} came wrong over HTTP"
            );
        }
        Some(())
    }
}
