//! `ironwake scale`.

use ironwake_api::Kind;

use super::selection::{Namespace, Selection, reference};
use super::{Failure, StoreArgs, output, wipe_preview};
use crate::ops::sets::{read, resize};

/// Set how many servers a ServerSet holds
///
/// Lowering the number releases the members with the highest index, and they are wiped.
/// A control-plane node goes only once it has left etcd, and the last one never.
/// To choose which one goes, use `ironwake release`.
///
/// Example:
///   ironwake scale serverset workers --replicas 3
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// serverset NAME or serverset/NAME
    #[arg(value_name = "OBJECT", required = true)]
    object: Vec<String>,
    /// The new number of servers
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    replicas: u32,
    /// Refuse unless the set now asks for this many
    #[arg(long, value_name = "N")]
    current_replicas: Option<u32>,
    #[command(flatten)]
    namespace: Namespace,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let key = match Selection::parse(&args.object, &args.namespace.namespace)? {
        Selection::Objects(keys) if keys.len() == 1 && keys[0].kind == Kind::ServerSet => {
            keys[0].clone()
        }
        _ => {
            let message = "name one ServerSet: `ironwake scale serverset NAME --replicas N`";
            return Err(Failure::Usage(message.to_owned()));
        }
    };
    let store = args.store.connect().await?;
    let set = read(&*store, &key).await?;
    let current = set.replicas();
    if let Some(expected) = args.current_replicas.filter(|given| *given != current) {
        return Err(Failure::Refused(format!(
            "nothing was changed: {key} asks for {current}, not {expected}"
        )));
    }
    if set.metadata.is_deleting() {
        return Err(Failure::Refused(format!(
            "nothing was changed: {key} is being deleted"
        )));
    }
    wipe_preview::confirm_scaling(&*store, &[(key.clone(), args.replicas)], args.yes).await?;
    resize(&*store, set, args.replicas).await?;
    output::print(&format!("{} scaled\n", reference(&key)))
}
