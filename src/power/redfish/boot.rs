//! Chooses one network boot. No form of that request suits every BMC, and some agree to a form and
//! ignore it, so the forms are tried in turn and the result is read back.

use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};

use super::{Redfish, document, get};
use crate::power::http::Reply;
use crate::power::{BootMode, Fault, POLL_INTERVAL};

const TARGET: &str = "BootSourceOverrideTarget";
const ENABLED: &str = "BootSourceOverrideEnabled";
const MODE: &str = "BootSourceOverrideMode";

/// Properties of `Boot`, with their values.
type Form<'a> = &'a [(&'a str, &'a str)];

/// Gives `If-Match` for a resource's ETag.
type Condition = fn(Option<&str>) -> Option<&str>;

/// The resource may have changed since it was read. Some BMCs match only the strong form of their
/// weak ETag, and some match none of their own.
const OTHER_CONDITIONS: [Condition; 4] = [
    |etag| etag,
    |etag| etag.map(|it| it.trim_start_matches("W/")),
    |_| None,
    |_| Some("*"),
];

pub async fn choose_network(bmc: &Redfish, mode: BootMode) -> Result<(), Fault> {
    let mode = match mode {
        BootMode::Uefi => "UEFI",
        BootMode::Bios => "Legacy",
    };
    let mut boot = Boot::read(bmc).await?;
    if boot.has_another_mode(mode) {
        boot.offer_mode(mode).await?;
    }
    let had_mode = !boot.has_another_mode(mode);
    boot.set_override(mode).await?;
    // Supermicro's goes back to Legacy when the target changes.
    if had_mode && boot.has_another_mode(mode) {
        boot.offer_mode(mode).await?;
    }
    Ok(())
}

/// The resources that hold the override, as they were last read.
struct Boot<'a> {
    bmc: &'a Redfish,
    system: Value,
    /// The separate resource that takes changes, with its link.
    settings: Option<(&'a str, Value)>,
}

impl<'a> Boot<'a> {
    async fn read(bmc: &'a Redfish) -> Result<Self, Fault> {
        let system = get(&bmc.client, &bmc.system_link).await?.body;
        let settings = match document::settings_link(&bmc.system) {
            Some(link) => bmc.get_optional(link).await?.map(|body| (link, body)),
            None => None,
        };
        Ok(Self {
            bmc,
            system,
            settings,
        })
    }

    /// What is pending comes first.
    fn values(&self, property: &str) -> impl Iterator<Item = &str> {
        let resources = self
            .settings
            .iter()
            .map(|(_, body)| body)
            .chain([&self.system]);
        resources.filter_map(move |resource| resource["Boot"][property].as_str())
    }

    /// To an iDRAC the mode is a BIOS setting, and the job that changes it uses up the one boot.
    fn takes_mode(&self) -> bool {
        let maker = self.system["Manufacturer"].as_str().unwrap_or_default();
        !maker.to_ascii_lowercase().starts_with("dell")
    }

    fn has_another_mode(&self, mode: &str) -> bool {
        self.takes_mode() && self.values(MODE).next().is_some_and(|shown| shown != mode)
    }

    /// A BMC that shows no override is taken at its word.
    fn is_armed(&self) -> bool {
        let shows = |property, fits: fn(&str) -> bool| {
            self.values(property).next().is_none() || self.values(property).any(fits)
        };
        shows(TARGET, |it| it == "Pxe") && shows(ENABLED, |it| it != "Disabled")
    }

    /// A machine whose mode is fixed netboots in that one, so a refusal is no fault.
    async fn offer_mode(&mut self, mode: &str) -> Result<(), Fault> {
        match self.write(&[(MODE, mode)]).await {
            Err(fault) if fault.is_refusal() => Ok(()),
            outcome => outcome,
        }
    }

    async fn set_override(&mut self, mode: &str) -> Result<(), Fault> {
        let all = [(TARGET, "Pxe"), (ENABLED, "Once"), (MODE, mode)];
        let usual: Form = &all[..2];
        // AMI's and ASRock's want every property, and some others none that has its value already.
        let whole = self.takes_mode().then_some(&all[..]);
        let least = (self.values(ENABLED).next() == Some("Once")).then_some(&all[..1]);
        let (mut agreed, mut refusal) = (None, None);
        for form in [Some(usual), whole, least].into_iter().flatten() {
            match self.write(form).await {
                Ok(()) if self.is_armed() || self.arms_late().await? => return Ok(()),
                Ok(()) => agreed = agreed.or(Some(form)),
                Err(fault) if fault.is_refusal() => refusal = refusal.or(Some(fault)),
                Err(fault) => return Err(fault),
            }
        }
        match agreed {
            // It may be one that shows the override only once the machine has restarted.
            Some(form) => self.write(form).await,
            None => refusal.map_or(Ok(()), Err),
        }
    }

    async fn arms_late(&mut self) -> Result<bool, Fault> {
        tokio::time::sleep(POLL_INTERVAL).await;
        *self = Self::read(self.bmc).await?;
        Ok(self.is_armed())
    }

    /// A property is written where the settings resource shows it, and else on the system.
    async fn write(&mut self, form: Form<'_>) -> Result<(), Fault> {
        let properties = form
            .iter()
            .map(|(name, value)| ((*name).to_owned(), Value::from(*value)));
        let system = &self.bmc.system_link;
        if let Some((link, shown)) = &self.settings {
            let (in_settings, on_system): (Map<_, _>, Map<_, _>) =
                properties.partition(|(name, _)| shown["Boot"].get(name).is_some());
            self.patch_either([link, system], &in_settings).await?;
            self.patch_either([system, link], &on_system).await?;
        } else {
            self.patch(system, &properties.collect()).await?;
        }
        *self = Self::read(self.bmc).await?;
        Ok(())
    }

    /// Some settings resources take more than they show, and some less.
    async fn patch_either(&self, links: [&str; 2], boot: &Map<String, Value>) -> Result<(), Fault> {
        match self.patch(links[0], boot).await {
            Err(first) if first.is_refusal() => match self.patch(links[1], boot).await {
                Err(second) if second.is_refusal() => Err(first),
                outcome => outcome,
            },
            outcome => outcome,
        }
    }

    async fn patch(&self, link: &str, boot: &Map<String, Value>) -> Result<(), Fault> {
        if boot.is_empty() {
            return Ok(());
        }
        let mut reply = self.patch_if(link, boot, |etag| etag).await?;
        for condition in OTHER_CONDITIONS {
            if matches!(reply.status.as_u16(), 412 | 428) {
                reply = self.patch_if(link, boot, condition).await?;
            }
        }
        // Makers have their own words for "not during the self-test", and some have none.
        let may_pass = reply.status == StatusCode::BAD_REQUEST && !reply.blames_a_property();
        match reply.success() {
            Err(Fault::Declined(why)) if may_pass => Err(Fault::NotNow(why)),
            outcome => outcome.map(drop),
        }
    }

    async fn patch_if(
        &self,
        link: &str,
        boot: &Map<String, Value>,
        condition: Condition,
    ) -> Result<Reply, Fault> {
        let (client, patch) = (&self.bmc.client, json!({ "Boot": boot }));
        let current = get(client, link).await?;
        let etag = current
            .etag
            .as_deref()
            .or(current.body["@odata.etag"].as_str());
        client
            .send(Method::PATCH, link, Some(&patch), condition(etag))
            .await
    }
}
