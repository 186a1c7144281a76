//! `ironwake crds`.

use super::{Failure, output};
use crate::api::schema;
use crate::yaml;

/// Print the CustomResourceDefinitions that a Kubernetes store needs
///
/// Example:
///   ironwake crds | kubectl apply -f -
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {}

pub async fn run(_: Args) -> Result<(), Failure> {
    let documents: Vec<String> = schema::crds().iter().map(yaml::to_string).collect();
    output::print(&documents.join("---\n"))
}
