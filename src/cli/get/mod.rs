//! `ironwake get`.

mod boots;
mod list;
mod packed;
mod table;
mod watch;

use std::collections::BTreeMap;

use ironwake_api::{Key, Kind};
use ironwake_store::{self as store, Store, key_of};
use ironwake_text::list;
use ironwake_yaml as yaml;
use jiff::Timestamp;
use serde_json::Value;

use super::selection::{Namespace, Selection, reference};
use super::{Failure, StoreArgs, output};
use crate::ops::lookup::find_server;
use crate::timeline::socket::Unheard;
use boots::Boots;
use ironwake_api::{ANY_CLASS, Labels, MANIFESTS_ERROR_ANNOTATION, ServerClass};
use ironwake_plan::config::Selector;
use list::List;
use packed::{ObjectPacker, PackedObject};
use serde::Deserialize;

/// Show objects
///
/// The kinds are servers, serverclasses, environments, serverbindings, serversets, proxmoxsites,
/// proxmoxpools, talosclusters and secrets. `all` is every kind but secrets.
/// A Server is also found by hostname, serial number, MAC or the start of its name.
///
/// Servers whose boot has stopped are shown with the cause and the fix. Where `serve` runs, so are
/// the machines that have tried to netboot and have not registered.
///
/// Examples:
///   ironwake get servers
///   ironwake get servers -l rack=a --show-labels
///   ironwake get servers --watch
///   ironwake get serverset workers -o yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// KIND[,KIND…], KIND NAME… or KIND/NAME…
    #[arg(value_name = "KIND", required = true, add = clap_complete::ArgValueCandidates::new(super::completions::objects))]
    objects: Vec<String>,
    /// List only the objects with these labels, such as rack=a or 'role in (db,web)'
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Add a column with each object's labels
    #[arg(long)]
    show_labels: bool,
    /// Print this instead of the usual table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    namespace: Namespace,
    /// List ServerSets and Secrets of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Go on to print each change, and for servers each step of a boot
    #[arg(short, long)]
    watch: bool,
    /// Leave out the table's first line
    #[arg(long)]
    no_headers: bool,
    /// Print the values of Secrets, and BMC passwords
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Json,
    Yaml,
    Wide,
    Name,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let selection = Selection::parse(&args.objects, &args.namespace.namespace)?;
    if args.all_namespaces && matches!(selection, Selection::Objects(_)) {
        let message = "a name needs one namespace; give -n NAME instead of --all-namespaces";
        return Err(Failure::Usage(message.to_owned()));
    }
    if args.selector.is_some() && matches!(selection, Selection::Objects(_)) {
        return Err(Failure::Usage("give names or -l, and not both".to_owned()));
    }
    let store = args.store.connect().await?;
    if let Ok(Some(any)) = store
        .read::<ServerClass>(&Kind::ServerClass.named(ANY_CLASS))
        .await
        && let Some(why) = any.metadata.annotation(MANIFESTS_ERROR_ANNOTATION)
    {
        output::note(&format!("warning: {why}"));
    }
    if args.watch {
        return watch::run(&args, &selection, &*store).await;
    }
    let mut packer = ObjectPacker::new(args.show_secrets);
    let mut found = Vec::new();
    match &selection {
        Selection::Kinds(kinds) => found = args.list(&*store, kinds, &mut packer).await?,
        Selection::Objects(keys) => {
            for key in keys {
                let (key, object) = fetch(&*store, key).await?;
                let packed = packer.keep(&key, object);
                found.push((key, packed));
            }
        }
    }
    let boots = args.boots(&selection).await;
    let all = List::new(found.iter().map(|(_, packed)| packed), &boots.strangers);
    // One object that was asked for by name stands alone.
    let alone = match (&selection, found.as_slice()) {
        (Selection::Objects(_), [(_, packed)]) => Some(packed.object()),
        _ => None,
    };
    match args.output {
        Some(Format::Json) => match alone {
            Some(object) => output::print_json(&object),
            None => output::print_json(&all),
        },
        Some(Format::Yaml) => match alone {
            Some(object) => output::print(&yaml::to_string(&object)),
            None => output::print(&all.to_yaml()),
        },
        Some(Format::Name) => output::print(&String::from_iter(
            found.iter().map(|(key, _)| reference(key) + "\n"),
        )),
        Some(Format::Wide) | None => {
            output::print(&args.tables(&found, &boots))?;
            // They are no Servers, so a script that reads the table does not get them.
            boots.about_strangers().inspect(|text| output::note(text));
            Ok(())
        }
    }
}

impl Args {
    async fn list(
        &self,
        store: &dyn Store,
        kinds: &[Kind],
        packer: &mut ObjectPacker,
    ) -> Result<Vec<(Key, PackedObject)>, Failure> {
        let mut all = BTreeMap::new();
        for kind in kinds {
            for object in store
                .listing(*kind)
                .await?
                .objects()
                .filter(|it| self.selects(it))
            {
                let key = key_of(*kind, &object);
                let packed = packer.keep(&key, object);
                all.insert(key, packed);
            }
        }
        let namespace = &self.namespace.namespace;
        let (shown, elsewhere): (Vec<_>, Vec<_>) =
            (all.into_iter()).partition(|(key, _)| self.is_in_namespace(key));
        if shown.is_empty() {
            let kinds = list(kinds.iter().map(|kind| kind.plural()));
            output::note(&match elsewhere.is_empty() {
                true if self.selector.is_some() => format!("no {kinds} have these labels"),
                true => format!("no {kinds} in {}", self.store.location()),
                false => format!("no {kinds} in the namespace {namespace}; -A lists the others"),
            });
        }
        Ok(shown)
    }

    fn selects(&self, object: &Value) -> bool {
        self.selector.as_ref().is_none_or(|it| {
            it.holds(&Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default())
        })
    }

    fn is_in_namespace(&self, key: &Key) -> bool {
        self.all_namespaces || *key == key.kind.key(&self.namespace.namespace, &key.name)
    }

    /// Nothing where no `serve` runs, which is usual for a cluster's operator.
    async fn boots(&self, selection: &Selection) -> Boots {
        let is_listing =
            matches!(selection, Selection::Kinds(kinds) if kinds.contains(&Kind::Server));
        if !is_listing
            || self.selector.is_some()
            || matches!(self.output, Some(Format::Yaml | Format::Name))
        {
            return Boots::default();
        }
        let answer = Boots::ask(&self.store.data_dir, Timestamp::now()).await;
        if let Err(why @ Unheard::Failed(..)) = &answer {
            output::note(&format!("unregistered machines are left out: {why}"));
        }
        answer.unwrap_or_default()
    }

    fn layout(&self, shows_kind: bool) -> table::Layout {
        table::Layout {
            is_wide: self.output == Some(Format::Wide),
            has_headers: !self.no_headers,
            shows_namespace: self.all_namespaces,
            shows_kind,
            shows_labels: self.show_labels,
            now: Timestamp::now(),
        }
    }

    fn tables(&self, found: &[(Key, PackedObject)], boots: &Boots) -> String {
        let groups: Vec<_> = found.chunk_by(|(a, _), (b, _)| a.kind == b.kind).collect();
        let layout = self.layout(groups.len() > 1);
        let table = |group: &&[(Key, PackedObject)]| {
            let first = group.first().filter(|_| layout.has_headers);
            let mut rows = Vec::from_iter(first.map(|(key, _)| layout.header(key.kind)));
            let mut diagnoses = Vec::new();
            for (key, packed) in *group {
                let object = packed.object();
                rows.push(layout.row(key, &object));
                if key.kind == Kind::Server {
                    diagnoses.push(boots.diagnosis(&key.name, &object));
                }
            }
            if diagnoses.iter().any(Option::is_some) {
                let title = layout.has_headers.then(|| Some("BOOT".to_owned()));
                for (row, cell) in rows.iter_mut().zip(title.into_iter().chain(diagnoses)) {
                    row.push(cell.unwrap_or_else(|| "-".to_owned()));
                }
            }
            table::aligned(&rows)
        };
        Vec::from_iter(groups.iter().map(table)).join("\n")
    }
}

async fn fetch(store: &dyn Store, key: &Key) -> Result<(Key, Value), Failure> {
    let mut key = key.clone();
    let mut found = store.get(&key).await?;
    if found.is_none() && key.kind == Kind::Server {
        let fleet = store::snapshot(store).await?;
        key = Kind::Server.named(find_server(&fleet, &key.name)?.name());
        found = store.get(&key).await?;
    }
    let object = found.ok_or_else(|| store::Error::NotFound(key.clone()))?;
    Ok((key, object))
}
