//! What Talos asks of Ironwake.

use std::io;
use std::time::Duration;

use ironwake_installer::events::{self, Message, PUBLISH};
use ironwake_installer::grpc;
use ironwake_lab::argument;
use ironwake_wire::Image;

use super::Machine;
use crate::net::http;

/// Talos asks for its config for three minutes, and then reboots.
const PAUSE: Duration = Duration::from_secs(2);
const ATTEMPTS: u32 = 90;
const PATIENCE: Duration = Duration::from_secs(60);

impl Machine {
    /// Gives the embedded config, once Ironwake has let Talos read it.
    pub(super) async fn load_config(&mut self, image: &Image) -> Option<String> {
        let url = argument(image.args.expose(), "talos.config.oauth.device_auth_url=")?;
        let request = http::request(&url, Some(("none", &[])));
        for _ in 0..ATTEMPTS {
            let answer = http::exchange(self.identity.address(), None, &request, PATIENCE).await;
            if answer.is_ok_and(|it| it.status == 200) {
                self.count_step();
                return Some(image.config.as_ref()?.expose().to_owned());
            }
            self.retry_after(PAUSE).await;
        }
        None
    }

    /// Like Talos, it repeats an event until that is accepted.
    pub(super) async fn report_install(&mut self, sink: &str) {
        assert_eq!(format!("http://{sink}"), http::base());
        let name = events::addresses(&format!("node-{}", self.identity.0), &[]);
        let all = [
            events::install_starts(),
            vec![name],
            events::install_succeeds(),
        ];
        for event in all.into_iter().flatten() {
            while self.publish(sink, event.clone()).await.is_err() {
                self.retry_after(PAUSE).await;
            }
        }
        self.count_step();
    }

    async fn publish(&self, sink: &str, event: Message) -> io::Result<()> {
        let stream = http::connect(self.identity.address()).await?.into_std()?;
        stream.set_nonblocking(false)?;
        let sink = sink.to_owned();
        tokio::task::spawn_blocking(move || grpc::call_on(stream, &sink, PUBLISH, &event)).await?
    }
}
