//! `ironwake explain`.

use super::Failure;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<(), Failure> {
    Err(Failure::Usage("this build has no `explain`".to_owned()))
}
