//! `ironwake crds`.

use ironwake_api::schema;
use ironwake_yaml as yaml;
use serde_json::json;

use super::{Failure, output};

/// Print the CustomResourceDefinitions that a Kubernetes store needs
///
/// Examples:
///   ironwake crds | kubectl apply -f -
///   ironwake crds -o json
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// How to print them
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Yaml,
    Json,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    if let Format::Json = args.output {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": schema::crds()});
        return output::print_json(&list);
    }
    let documents: Vec<String> = schema::crds().iter().map(yaml::to_string).collect();
    output::print(&documents.join("---\n"))
}
