//! `ironwake get`.

use super::Failure;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<(), Failure> {
    Err(Failure::Usage("this build has no `get`".to_owned()))
}
