//! The calls of Proxmox's API that Ironwake makes. Each waits for the task that it starts.

use std::collections::BTreeMap;
use std::time::Duration;

use ironwake_api::{Spot, VmConfig};
use reqwest::Method;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::transport::{ApiError, Cause, Connection, Transport};

const TASK_LIMIT: Duration = Duration::from_secs(300);
/// Under HA a task only files a request, which the manager takes up within some tens of seconds.
const HA_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Client(Transport);

/// A line of the cluster's listing. It is made from statistics, which can be some seconds old.
#[derive(Clone, Debug)]
pub struct Guest {
    pub spot: Spot,
    /// Neither a container nor a template.
    pub is_vm: bool,
    pub is_running: bool,
    pub uptime: u64,
    /// What else is listed of its config. If it changes, so has the config.
    pub outline: String,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub is_online: bool,
    /// Zero unless the token has `Sys.Audit`.
    pub free_memory: u64,
}

impl Client {
    pub fn new(connection: &Connection) -> Result<Self, ApiError> {
        Transport::new(connection).map(Self)
    }

    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value, ApiError> {
        self.0.call(Method::GET, path, query).await
    }

    /// An answer of another shape must not pass for an empty site.
    async fn list(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<Value>, ApiError> {
        match self.get(path, query).await? {
            Value::Array(items) => Ok(items),
            _ => Err(nonsense("a list")),
        }
    }

    async fn on_vm(
        &self,
        method: Method,
        vm: &Spot,
        below: &[&str],
        parameters: &[(&str, &str)],
    ) -> Result<Value, ApiError> {
        let id = vm.id.to_string();
        let path = [&["nodes", &vm.node, "qemu", &id], below].concat();
        self.0.call(method, &path, parameters).await
    }

    /// Without the guests on which the token lacks `VM.Audit`.
    pub async fn guests(&self) -> Result<Vec<Guest>, ApiError> {
        let listed = self
            .list(&["cluster", "resources"], &[("type", "vm")])
            .await?;
        let guest = |line: &Value| {
            let spot = Spot {
                node: line["node"].as_str()?.to_owned(),
                id: number(&line["vmid"])?.try_into().ok()?,
            };
            let outline = [
                "node", "status", "name", "tags", "lock", "maxmem", "maxdisk",
            ];
            Some(Guest {
                spot,
                is_vm: line["type"] == "qemu" && number(&line["template"]) != Some(1),
                is_running: line["status"] == "running",
                uptime: number(&line["uptime"]).unwrap_or(0),
                outline: outline.map(|field| text(&line[field])).join("\n"),
            })
        };
        Ok(listed.iter().filter_map(guest).collect())
    }

    pub async fn nodes(&self) -> Result<Vec<Node>, ApiError> {
        let node = |line: &Value| {
            let [all, used] = ["maxmem", "mem"].map(|field| number(&line[field]).unwrap_or(0));
            Some(Node {
                name: line["node"].as_str()?.to_owned(),
                is_online: line["status"] != "offline",
                free_memory: all.saturating_sub(used),
            })
        };
        Ok(self
            .list(&["nodes"], &[])
            .await?
            .iter()
            .filter_map(node)
            .collect())
    }

    /// The token's privileges by path, each with whether it reaches the paths below.
    pub async fn permissions(&self) -> Result<BTreeMap<String, BTreeMap<String, bool>>, ApiError> {
        let paths = self.get(&["access", "permissions"], &[]).await?;
        let paths = paths.as_object().ok_or_else(|| nonsense("permissions"))?;
        let privileges = |granted: &Value| {
            (granted.as_object().into_iter().flatten())
                .map(|(name, reach)| (name.clone(), number(reach) == Some(1)))
                .collect()
        };
        let each = paths
            .iter()
            .map(|(path, granted)| (path.clone(), privileges(granted)));
        Ok(each.collect())
    }

    /// The id that Proxmox proposes. It reserves nothing.
    pub async fn next_id(&self) -> Result<u32, ApiError> {
        let id = number(&self.get(&["cluster", "nextid"], &[]).await?);
        (id.and_then(|id| id.try_into().ok())).ok_or_else(|| nonsense("an id"))
    }

    /// This also knows of guests that the token does not see.
    pub async fn is_free(&self, id: u32) -> Result<bool, ApiError> {
        match self
            .get(&["cluster", "nextid"], &[("vmid", &id.to_string())])
            .await
        {
            Ok(answer) if number(&answer) == Some(id.into()) => Ok(true),
            Ok(_) => Err(nonsense("the id that was asked about")),
            Err(error) if error.cause == Cause::BadParameter => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// What the VM has now.
    pub async fn config(&self, vm: &Spot) -> Result<VmConfig, ApiError> {
        self.read_config(vm, &[("current", "1")]).await
    }

    /// What its next start will give it.
    pub async fn next_config(&self, vm: &Spot) -> Result<VmConfig, ApiError> {
        self.read_config(vm, &[]).await
    }

    async fn read_config(&self, vm: &Spot, query: &[(&str, &str)]) -> Result<VmConfig, ApiError> {
        let options = self.on_vm(Method::GET, vm, &["config"], query).await?;
        let options = options.as_object().ok_or_else(|| nonsense("a config"))?;
        Ok(options
            .iter()
            .map(|(name, value)| (name, text(value)))
            .collect())
    }

    /// The VM that has this id now, on whichever node. The caller must check that it is the one.
    pub async fn follow(&self, last: &Spot) -> Result<(Spot, VmConfig), ApiError> {
        let error = match self.config(last).await {
            Ok(config) => return Ok((last.clone(), config)),
            Err(error) if matches!(error.cause, Cause::NoSuchVm | Cause::NoAnswer) => error,
            Err(error) => return Err(error),
        };
        let mut spots = self.guests().await?.into_iter().map(|guest| guest.spot);
        let moved = spots
            .find(|spot| spot.id == last.id && spot != last)
            .ok_or(error)?;
        let config = self.config(&moved).await?;
        Ok((moved, config))
    }

    /// Most changes to a running VM are only pending until it is stopped and started.
    pub async fn configure(&self, vm: &Spot, options: &[(&str, &str)]) -> Result<(), ApiError> {
        (self.on_vm(Method::PUT, vm, &["config"], options).await).map(drop)
    }

    pub async fn is_running(&self, vm: &Spot) -> Result<bool, ApiError> {
        let current = self
            .on_vm(Method::GET, vm, &["status", "current"], &[])
            .await?;
        match current["status"].as_str() {
            Some("running") => Ok(true),
            Some("stopped") => Ok(false),
            _ => Err(nonsense("running or stopped")),
        }
    }

    pub async fn start(&self, vm: &Spot) -> Result<(), ApiError> {
        self.bring(vm, "start", true).await
    }

    /// At once, without asking the guest.
    pub async fn stop(&self, vm: &Spot) -> Result<(), ApiError> {
        self.bring(vm, "stop", false).await
    }

    /// The VM's state judges, since a task can fail and do its work, or succeed before it is done.
    async fn bring(&self, vm: &Spot, verb: &str, runs: bool) -> Result<(), ApiError> {
        let outcome = match self.on_vm(Method::POST, vm, &["status", verb], &[]).await {
            Ok(task) => self.finish(&task).await,
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            return match self.is_running(vm).await {
                Ok(found) if found == runs => Ok(()),
                _ => Err(error),
            };
        }
        let mut patience = Patience::of(HA_LIMIT);
        while self.is_running(vm).await? != runs {
            if !patience.wait().await {
                return Err(Cause::TaskFailed.because(format!(
                    "Proxmox agreed to {verb} VM {} and has not done so; see its HA state",
                    vm.id
                )));
            }
        }
        Ok(())
    }

    pub async fn create(&self, node: &str, options: &VmConfig) -> Result<(), ApiError> {
        let options = Vec::from_iter(options.0.iter().map(|(name, value)| (&**name, &**value)));
        let task = self
            .0
            .call(Method::POST, &["nodes", node, "qemu"], &options)
            .await?;
        self.finish(&task).await
    }

    /// With the volumes in its config that are named after it, and no other.
    pub async fn destroy(&self, vm: &Spot) -> Result<(), ApiError> {
        let task = self
            .on_vm(Method::DELETE, vm, &[], &[("purge", "1")])
            .await?;
        self.finish(&task).await
    }

    async fn finish(&self, task: &Value) -> Result<(), ApiError> {
        let upid = task.as_str().unwrap_or_default();
        let ["UPID", node, _, _, _, kind, ..] = Vec::from_iter(upid.split(':'))[..] else {
            return Err(nonsense("a task's id"));
        };
        let name = self.0.quote(&format!("the task {kind} on {node}"));
        let mut patience = Patience::of(TASK_LIMIT);
        let mut last = format!("{name} has not ended; see its log");
        while patience.wait().await {
            match self
                .get(&["nodes", node, "tasks", upid, "status"], &[])
                .await
            {
                Ok(task) if task["status"] == "stopped" => {
                    let exit = self.0.quote(&text(&task["exitstatus"]));
                    if exit == "OK" || exit.starts_with("WARNINGS") {
                        return Ok(());
                    }
                    let cause = Cause::TaskFailed.or_as_told(&exit);
                    return Err(cause.because(format!("{name} failed: {exit}")));
                }
                Ok(_) => {}
                Err(error) if error.cause == Cause::NoAnswer => last = error.message,
                Err(error) => return Err(Cause::TaskFailed.because(error.message)),
            }
        }
        Err(Cause::TaskFailed.because(last))
    }
}

/// Pauses that grow from 50 ms to 2 s, until a deadline.
struct Patience {
    deadline: Instant,
    pause: Duration,
}

impl Patience {
    fn of(limit: Duration) -> Self {
        Self {
            deadline: Instant::now() + limit,
            pause: Duration::from_millis(50),
        }
    }

    /// Says whether there is time left.
    async fn wait(&mut self) -> bool {
        sleep(self.pause).await;
        self.pause = (self.pause * 2).min(Duration::from_secs(2));
        Instant::now() < self.deadline
    }
}

/// Perl writes a number as a string whenever it has been used as one.
fn number(value: &Value) -> Option<u64> {
    (value.as_u64())
        .or_else(|| value.as_bool().map(u64::from))
        .or_else(|| value.as_str()?.parse().ok())
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn nonsense(expected: &str) -> ApiError {
    Cause::NoAnswer.because(format!(
        "Proxmox's answer is not {expected}; check spec.endpoint and any proxy before it"
    ))
}
