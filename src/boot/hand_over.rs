//! Tells an agent to load Talos, and once it has, to start it.

use ironwake_api::{Sensitive, Way};
use ironwake_plan::config_url::{self, Channel};
use ironwake_plan::lifecycle::{disk_probe, hand_over};
use ironwake_plan::{Host, World, access};
use ironwake_text::hex;
use ironwake_wire::{Activity, Image, LoadFault, LoadOrder, Order};
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::base::Base;
use super::launch::Launch;
use super::{Refusal, ScriptRequest, Service};

/// What is read before an agent's poll is decided.
pub struct Inputs {
    launch: Launch,
    base: Base,
}

/// Why an agent waits although its disks are ready.
#[derive(Clone)]
pub enum Obstacle {
    /// The Environment's own conditions say why.
    Environment(String),
    Config(String),
}

impl Obstacle {
    pub fn order(&self) -> Order {
        let (Self::Environment(reason) | Self::Config(reason)) = self.clone();
        Order::Wait { reason }
    }
}

impl From<Refusal> for Obstacle {
    fn from(refusal: Refusal) -> Self {
        Self::Config(refusal.to_string())
    }
}

impl Service {
    /// The part of [`Inputs`] that needs no store.
    pub(super) fn launch_for(&self, host: &Host) -> Result<Launch, Obstacle> {
        let view = self.cache.view();
        let name = host.settings(view.world()).environment;
        (self.launch(
            view.world(),
            &name,
            ScriptRequest::default().arch(Some(host)),
        ))
        .map_err(|obstacle| Obstacle::Environment(format!("Environment {name} {obstacle}")))
    }

    pub(super) async fn inputs(
        &self,
        cached: &Host,
    ) -> Result<Result<Inputs, Obstacle>, ironwake_store::Error> {
        let launch = match self.launch_for(cached) {
            Ok(launch) => launch,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let base = self.base(cached).await?;
        Ok(base
            .map(|base| Inputs { launch, base })
            .map_err(Obstacle::from))
    }

    /// The order to load, or for an agent that has loaded the very same, the order to leave. That
    /// one may be sent only once the host is stored.
    pub(super) fn hand_over(
        &self,
        world: World,
        host: &mut Host,
        Inputs { launch, base }: &Inputs,
        activity: &Activity,
    ) -> Result<Order, Obstacle> {
        let (name, spec) = (launch.environment.name(), &launch.environment.spec);
        if host.settings(world).environment != name {
            return Err(Obstacle::Environment(
                "the Environment has just changed".into(),
            ));
        }
        access::check_allocation(world, host).map_err(Obstacle::Config)?;
        let way = hand_over::way(world, host, spec).map_err(Obstacle::Config)?;
        let rendered = base.render(world, host)?;
        disk_probe::check_install_disk(host, &rendered).map_err(Obstacle::Config)?;
        let is_embedded = config_url::channel(world.policy, spec, way) == Channel::Embedded;
        let fingerprint = is_embedded.then(|| rendered.summary().fingerprint);
        let args = (self.cmdline(world, host, launch, way, fingerprint.as_deref()))
            .map_err(|fault| Obstacle::Config(format!("Environment {name} {fault}")))?;
        let address = host.record().assignment.as_ref().and_then(|it| it.ip());
        let permit = access::ConfigPermit::of(host);
        let meant = json!([permit, way, launch.files, launch.args, fingerprint, address]);
        let id = hex(digest(&SHA256, meant.to_string().as_bytes()).as_ref());
        if matches!(activity, Activity::Loaded { order } if *order == id) {
            hand_over::begin(world, host, spec, way);
            return Ok(match way {
                Way::Kexec => Order::Kexec,
                Way::Netboot => Order::Reboot {
                    reason: format!("the next netboot starts Environment {name}"),
                },
            });
        }
        let config = is_embedded.then(|| self.with_reporting(host, &rendered.config, &launch.args));
        let image = match (way, launch.files.as_slice()) {
            (Way::Kexec, [kernel, initramfs]) => Some(Box::new(Image {
                kernel: kernel.clone(),
                initramfs: initramfs.clone(),
                args: Sensitive::new(args),
                config: config.transpose()?,
            })),
            _ => None,
        };
        Ok(Order::Load(LoadOrder { id, image, address }))
    }

    /// Puts on the Server why its agent gets no further, or that nothing is in its way any more.
    pub(super) fn note_obstacle(
        &self,
        host: &Host,
        activity: &Activity,
        obstacle: Option<&Obstacle>,
    ) {
        let refusal = match (obstacle, activity) {
            (Some(Obstacle::Config(why)), _) => Some(why.clone()),
            (
                _,
                Activity::LoadFailed {
                    fault: fault @ LoadFault::Download(_),
                    ..
                },
            ) => Some(ironwake_text::one_line(&format!(
                "the agent gets no Talos: {fault}"
            ))),
            _ => None,
        };
        if refusal != self.cache.presence(host).config_refusal {
            self.note_config_answer(host, refusal);
        }
    }
}
