//! `ironwake assets export` and `import`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{Asset, Environment, Kind};
use ironwake_fleet::Fleet;
use ironwake_plan::environment;
use ironwake_store as store;
use ironwake_store::manifest::{self, Severity};
use ironwake_text::redact_url;
use ironwake_text::{list, one_line};

use super::{Location, folder_to_read, print_files};
use crate::assets::bundle::{self, Folders};
use crate::assets::{BootFiles, DOWNLOADS_FOLDER, Downloads, Reach, State, Transferred};
use crate::cli::allowed_files::AllowedFiles;
use crate::cli::output::{FormatArg, note};
use crate::cli::{Failure, StoreArgs};
use crate::progress::Progress;

/// The first tries of a download are a second or two apart.
const FAILURES_ALLOWED: usize = 3;
const RECHECK: Duration = Duration::from_millis(100);

/// Pack the boot files and every Environment's files, for a site with no internet
///
/// Files that are not here yet are downloaded.
///
/// Example:
///   ironwake assets export -f fleet.yaml site.tar
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Export {
    /// The file to write
    bundle: PathBuf,
    /// Read Environments from a file, a folder or - for standard input, and not the store; repeatable
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Take only this Environment; repeatable [default: all but the built-in one]
    #[arg(long = "environment", value_name = "NAME")]
    environments: Vec<String>,
    /// Folder with the boot files [default: as for `serve`]
    #[arg(long, value_name = "DIR", env = "IRONWAKE_ASSETS_DIR")]
    assets_dir: Option<PathBuf>,
    #[command(flatten)]
    allowed: AllowedFiles,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    store: StoreArgs,
}

/// Check and unpack a file from `ironwake assets export`
///
/// Example:
///   ironwake assets import site.tar
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Import {
    /// The file to read
    bundle: PathBuf,
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    format: FormatArg,
}

impl Export {
    pub async fn run(self) -> Result<(), Failure> {
        let assets = folder_to_read(self.assets_dir.as_deref(), &self.store.data_dir);
        let missing = BootFiles::load(&assets)?.missing();
        if !missing.is_empty() {
            let (folder, missing) = (assets.display(), list(missing));
            note(&format!(
                "warning: {folder} lacks {missing}, and so will the bundle; `ironwake assets` builds them"
            ));
        }
        let environments = self.chosen(&self.fleet().await?)?;
        // A running `serve` may be downloading into its own folder.
        let beside = self.bundle.parent().unwrap_or(&self.bundle);
        let scratch = tempfile::tempdir_in(beside).map_err(|error| {
            Failure::Refused(format!("cannot write {}: {error}", self.bundle.display()))
        })?;
        let reach = self.allowed.reach(&assets, &self.store, &self.files);
        let cache = Downloads::new(self.store.data_dir.join(DOWNLOADS_FOLDER), reach.clone());
        for environment in &environments {
            for asset in environment::assets(&environment.spec) {
                obtain(&asset, &cache, scratch.path(), &reach)
                    .await
                    .map_err(|why| {
                        Failure::Refused(format!("Environment {}: {why}", environment.name()))
                    })?;
            }
        }
        let folders = Folders {
            assets,
            downloads: scratch.path().to_owned(),
        };
        let progress = Progress::spinner("Packing");
        let size = bundle::export(&folders, &self.bundle)?;
        drop(progress);
        for image in (environments.iter()).filter_map(|found| environment::installer(&found.spec)) {
            note(&format!(
                "nodes will pull {image}, which the site's registry must hold"
            ));
        }
        print_files(vec![(self.bundle, size)], self.format.output)
    }

    async fn fleet(&self) -> Result<Fleet, Failure> {
        if self.files.is_empty() {
            return Ok(store::snapshot(&*self.store.connect().await?).await?);
        }
        let manifests = manifest::read(&self.files);
        match (manifests.diagnostics.iter()).find(|found| found.severity == Severity::Error) {
            Some(error) => Err(Failure::Refused(format!("a manifest is wrong:\n{error}"))),
            None => Ok(manifests.fleet()),
        }
    }

    fn chosen(&self, fleet: &Fleet) -> Result<Vec<Arc<Environment>>, Failure> {
        if self.environments.is_empty() {
            let mut malformed = fleet.malformed.iter();
            if let Some((key, why)) = malformed.find(|(key, _)| key.kind == Kind::Environment) {
                return Err(Failure::Refused(format!("{key} cannot be read: {why}")));
            }
            let all = fleet.environments.values();
            let own: Vec<_> = all
                .filter(|found| !environment::is_built_in(found))
                .cloned()
                .collect();
            if own.is_empty() {
                note(
                    "warning: there is no Environment; `--environment default` takes the built-in one",
                );
            }
            return Ok(own);
        }
        let find = |name: &String| {
            environment::named(fleet, name).ok_or_else(|| {
                let known = list(fleet.environments.keys());
                Failure::Refused(format!(
                    "no Environment is named {name:?}; there are [{known}]"
                ))
            })
        };
        self.environments.iter().map(find).collect()
    }
}

/// Brings a checked copy into `folder`, from the cache if that has one.
async fn obtain(
    asset: &Asset,
    cache: &Downloads,
    folder: &Path,
    reach: &Reach,
) -> Result<(), String> {
    let downloads = Downloads::new(folder, reach.clone());
    let (cached, own) = (cache.path_of(asset), downloads.path_of(asset));
    if cached.is_file() && !own.exists() && fs::hard_link(&cached, &own).is_err() {
        fs::copy(&cached, &own)
            .map_err(|error| format!("cannot copy {}: {error}", cached.display()))?;
    }
    downloads.want(asset);
    let mut shown = State::Idle;
    let url = redact_url(&asset.url);
    let bar = Progress::spinner(&one_line(url.rsplit('/').next().unwrap_or_default()));
    loop {
        tokio::time::sleep(RECHECK).await;
        match downloads.state(asset) {
            State::Ready { .. } => return Ok(()),
            State::Failed(why) if downloads.failures(asset) >= FAILURES_ALLOWED => return Err(why),
            State::Fetching(Transferred::Share { percent, total }) if bar.is_shown() => {
                bar.transfer((total / 100).saturating_mul(percent), total);
            }
            State::Fetching(progress) if shown != State::Fetching(progress) && !bar.is_shown() => {
                note(&format!("{url}: {progress}"));
                shown = State::Fetching(progress);
            }
            _ => {}
        }
    }
}

impl Import {
    pub fn run(self) -> Result<(), Failure> {
        let folders = Folders {
            assets: self.location.assets(),
            downloads: self.location.data_dir.join(DOWNLOADS_FOLDER),
        };
        let progress = Progress::spinner("Unpacking");
        let files = bundle::import(&self.bundle, &folders)?;
        drop(progress);
        print_files(files, self.format.output)?;
        note("`serve` reads iPXE and the agent when it starts; restart it if it is running");
        Ok(())
    }
}
