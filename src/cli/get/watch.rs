//! `ironwake get --watch`: a line for each object, and another whenever it changes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use ironwake_api::{Key, Kind, Mac, Resource, Server};
use ironwake_store::{Change, Store, key_of};
use ironwake_yaml as yaml;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::MissedTickBehavior;

use super::boots::{Boots, headline};
use super::packed::{ObjectPacker, PackedObject};
use super::table::Widths;
use super::{Args, Format, fetch};
use crate::cli::selection::{Selection, reference};
use crate::cli::{Failure, output};
use crate::timeline::BootSummary;

/// Between questions to the timeline.
const TICK: Duration = Duration::from_secs(1);
/// A change of phase is noted a moment after the time that it bears.
const OVERLAP: SignedDuration = SignedDuration::from_secs(10);
const CHANGES_AT_ONCE: usize = 1024;

/// The objects that were named. With none, every one of the kind is wanted.
#[derive(Default)]
struct Named {
    keys: Vec<Key>,
    /// Of machines that have no Server yet.
    macs: Vec<Mac>,
}

/// Something to print.
enum News {
    Object(&'static str, Key, PackedObject),
    Stranger(BootSummary),
}

struct Watcher<'a> {
    args: &'a Args,
    kind: Kind,
    named: Named,
    packer: ObjectPacker,
    objects: BTreeMap<Key, PackedObject>,
    boots: Boots,
    /// The last row of each object or stranger, without its age.
    printed: BTreeMap<String, Vec<String>>,
    /// None until the header has been printed.
    widths: Option<Widths>,
}

pub async fn run(args: &Args, selection: &Selection, store: &dyn Store) -> Result<(), Failure> {
    let (kind, named) = subject(selection, store).await?;
    let mut watcher = Watcher {
        args,
        kind,
        named,
        packer: ObjectPacker::new(args.show_secrets),
        objects: BTreeMap::new(),
        boots: Boots::default(),
        printed: BTreeMap::new(),
        widths: None,
    };
    let mut changes = store.watch(kind).ready_chunks(CHANGES_AT_ONCE);
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut store_fault, mut timeline_fault) = (None, None);
    let (mut is_listed, mut asked) = (false, Timestamp::UNIX_EPOCH);
    loop {
        let mut news = Vec::new();
        tokio::select! {
            batch = changes.next() => {
                let ended = || Failure::Refused("the store ended the watch; start it again".into());
                for change in batch.ok_or_else(ended)? {
                    match change {
                        Err(error) if !is_listed => return Err(error.into()),
                        Err(error) => say_once(&mut store_fault, format!("{error}; trying again")),
                        Ok(change) => {
                            (is_listed, store_fault) = (true, None);
                            watcher.take_change(change, &mut news);
                        }
                    }
                }
            }
            _ = ticks.tick(), if is_listed && kind == Kind::Server => {
                let now = Timestamp::now();
                match Boots::ask(&args.store.data_dir, asked.checked_sub(OVERLAP)?).await {
                    Ok(boots) => {
                        (asked, timeline_fault) = (now, None);
                        watcher.take_boots(boots, &mut news);
                    }
                    Err(why) => {
                        watcher.take_boots(Boots::default(), &mut news);
                        let text = format!("boot steps and unregistered machines are left out: {why}");
                        say_once(&mut timeline_fault, text);
                    }
                }
            }
        }
        if !output::print_while_read(&watcher.written(news))? {
            return Ok(());
        }
    }
}

fn say_once(last: &mut Option<String>, message: String) {
    if last.as_ref() != Some(&message) {
        output::note(last.insert(message));
    }
}

async fn subject(selection: &Selection, store: &dyn Store) -> Result<(Kind, Named), Failure> {
    let (kinds, keys) = match selection {
        Selection::Kinds(kinds) => (kinds.clone(), &[][..]),
        Selection::Objects(keys) => (keys.iter().map(|key| key.kind).collect(), &keys[..]),
    };
    let Some(&kind) = (kinds.first()).filter(|first| kinds.iter().all(|kind| kind == *first))
    else {
        let message = "--watch follows one kind, such as `ironwake get servers --watch`";
        return Err(Failure::Usage(message.to_owned()));
    };
    let mut named = Named::default();
    for key in keys {
        match (fetch(store, key).await, Mac::parse(&key.name)) {
            (Err(_), Some(mac)) if kind == Kind::Server => named.macs.push(mac),
            (found, _) => named.keys.push(found?.0),
        }
    }
    Ok((kind, named))
}

impl Named {
    fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.macs.is_empty()
    }

    fn includes(&self, key: &Key, object: &Value) -> bool {
        let has_mac = |server: Server| server.macs().any(|mac| self.macs.contains(&mac));
        self.is_empty()
            || self.keys.contains(key)
            || (!self.macs.is_empty() && Server::from_json(object).is_ok_and(has_mac))
    }

    fn includes_stranger(&self, story: &BootSummary) -> bool {
        let mac = story.mac.as_deref().and_then(Mac::parse);
        self.is_empty() || mac.is_some_and(|mac| self.macs.contains(&mac))
    }
}

impl Watcher<'_> {
    fn take_change(&mut self, change: Change, news: &mut Vec<News>) {
        match change {
            Change::Put(object) => {
                let key = key_of(self.kind, &object);
                match self.wanted(object) {
                    Some((key, packed)) => self.put(key, packed, news),
                    // Its labels may have changed.
                    None => self.remove(&key, news),
                }
            }
            Change::Deleted(object) => self.remove(&key_of(self.kind, &object), news),
            Change::Listed(listed) => {
                let key = |object| key_of(self.kind, &object);
                let present = BTreeSet::from_iter(listed.clone().objects().map(key));
                let gone = self.objects.keys().filter(|key| !present.contains(key));
                for key in Vec::from_iter(gone.cloned()) {
                    self.remove(&key, news);
                }
                let wanted = listed.objects().filter_map(|object| self.wanted(object));
                for (key, packed) in BTreeMap::from_iter(wanted) {
                    self.put(key, packed, news);
                }
            }
        }
    }

    fn wanted(&mut self, object: Value) -> Option<(Key, PackedObject)> {
        let key = key_of(self.kind, &object);
        let is_wanted = self.args.is_in_namespace(&key)
            && self.args.selects(&object)
            && self.named.includes(&key, &object);
        let packed = is_wanted.then(|| self.packer.keep(&key, object))?;
        Some((key, packed))
    }

    fn put(&mut self, key: Key, packed: PackedObject, news: &mut Vec<News>) {
        match self.objects.insert(key.clone(), packed.clone()) {
            None => news.push(News::Object("ADDED", key, packed)),
            Some(old) if old.object() != packed.object() => {
                news.push(News::Object("MODIFIED", key, packed));
            }
            Some(_) => {}
        }
    }

    fn remove(&mut self, key: &Key, news: &mut Vec<News>) {
        if let Some(object) = self.objects.remove(key) {
            self.boots.servers.remove(&key.name);
            news.push(News::Object("DELETED", key.clone(), object));
        }
    }

    fn take_boots(&mut self, mut fresh: Boots, news: &mut Vec<News>) {
        // One that is not mentioned keeps its last step, and is stalled no more.
        for (name, known) in &self.boots.servers {
            if known.diagnosis.is_some() {
                (fresh.servers.entry(name.clone())).or_insert_with(|| BootSummary {
                    diagnosis: None,
                    ..known.clone()
                });
            }
        }
        for (name, story) in fresh.servers {
            let key = Kind::Server.named(&name);
            if self.boots.servers.get(&name) != Some(&story)
                && let Some(object) = self.objects.get(&key)
            {
                news.push(News::Object("MODIFIED", key, object.clone()));
            }
            self.boots.servers.insert(name, story);
        }
        (fresh.strangers)
            .retain(|story| self.args.selector.is_none() && self.named.includes_stranger(story));
        let before = std::mem::replace(&mut self.boots.strangers, fresh.strangers);
        let before = BTreeMap::from_iter(before.iter().map(|story| (story.name(), story)));
        let changed = (self.boots.strangers.iter().rev())
            .filter(|story| before.get(&story.name()) != Some(story));
        news.extend(changed.cloned().map(News::Stranger));
    }

    fn written(&mut self, news: Vec<News>) -> String {
        let each = |write: &dyn Fn(&News) -> String| news.iter().map(write).collect();
        match self.args.output {
            Some(Format::Json) => each(&|one| format!("{}\n", self.event(one))),
            Some(Format::Yaml) => {
                each(&|one| format!("---\n{}", yaml::to_string(&self.event(one))))
            }
            Some(Format::Name) => each(&|one| match one {
                News::Object(_, key, _) => reference(key) + "\n",
                News::Stranger(_) => String::new(),
            }),
            Some(Format::Wide) | None => self.table(&news),
        }
    }

    /// As Kubernetes words the events of a watch, with the timeline beside the object.
    fn event(&self, news: &News) -> Value {
        match news {
            News::Stranger(story) => json!({"type": "UNREGISTERED", "timeline": story}),
            News::Object(change, key, object) => {
                let mut event = json!({"type": change, "object": object});
                if let Some(story) = self.boots.servers.get(&key.name) {
                    event["timeline"] = json!(story);
                }
                event
            }
        }
    }

    fn table(&mut self, news: &[News]) -> String {
        let layout = self.args.layout(false);
        let mut header = layout.header(self.kind);
        header.extend((self.kind == Kind::Server).then(|| "BOOT".to_owned()));
        let mut rows = Vec::new();
        for one in news {
            let (id, row) = match one {
                News::Stranger(story) => (story.name(), stranger_row(&header, story)),
                News::Object(change, key, packed) => {
                    let object = packed.object();
                    let mut row = layout.row(key, &object);
                    row.extend(self.last_cell(change, key, &object));
                    (key.to_string(), row)
                }
            };
            let mut ageless = row.clone();
            if let Some(position) = header.iter().position(|title| title == "AGE") {
                ageless.remove(position);
            }
            if self.printed.get(&id) != Some(&ageless) {
                self.printed.insert(id, ageless);
                rows.push(row);
            }
        }
        let least = Widths(header.iter().map(|title| self.least_width(title)).collect());
        if self.widths.is_none() && layout.has_headers {
            rows.insert(0, header);
        }
        self.widths.get_or_insert(least).align(&rows)
    }

    /// So that the columns stay where they are as machines come and move on.
    fn least_width(&self, title: &str) -> usize {
        match (self.kind, title) {
            (Kind::Server, "NAME") => 36,
            (Kind::Server, "MODEL") => 20,
            (Kind::Server, "SERIAL") => 17,
            (Kind::Server, "HOSTNAME" | "STATUS" | "PHASE") => 12,
            (Kind::Server, "POWER") => 7,
            _ => 0,
        }
    }

    fn last_cell(&self, change: &str, key: &Key, object: &Value) -> Option<String> {
        if change == "DELETED" {
            return Some("deleted".to_owned());
        }
        (self.kind == Kind::Server).then(|| {
            (self.boots.diagnosis(&key.name, object))
                .or_else(|| self.boots.servers.get(&key.name).map(headline))
                .unwrap_or_else(|| "-".to_owned())
        })
    }
}

fn stranger_row(header: &[String], story: &BootSummary) -> Vec<String> {
    let cell = |title: &String| match title.as_str() {
        "NAME" => story.name(),
        "STATUS" => "Unregistered".to_owned(),
        "BOOT" => headline(story),
        _ => "-".to_owned(),
    };
    header.iter().map(cell).collect()
}
