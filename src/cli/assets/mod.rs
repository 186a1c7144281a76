//! `ironwake assets`.

mod bundle;

use std::path::{Path, PathBuf};

use ironwake_api::format_bytes;
use serde_json::json;

use super::Failure;
use super::output::{Format, FormatArg, print, print_json};
use crate::assets::build::{AgentSource, IpxeSource, KernelSource, Recipe, build};
use crate::cli::output;
use crate::progress::Progress;

/// Build the boot files: iPXE, and the agent's kernel and initramfs
///
/// By default they come from Debian's packages, which are downloaded and unpacked, never installed.
///
/// Examples:
///   ironwake assets
///   ironwake assets --kernel-suite trixie --refresh
///   ironwake assets --kernel-deb linux-image.deb --ipxe-deb ipxe.deb
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, verbatim_doc_comment)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    build: Build,
}

#[derive(clap::Subcommand)]
enum Command {
    Export(Box<bundle::Export>),
    Import(Box<bundle::Import>),
}

#[derive(clap::Args)]
struct Location {
    /// Folder for the embedded store, boot files and downloads
    #[arg(
        long,
        value_name = "DIR",
        env = "IRONWAKE_DATA_DIR",
        default_value = "ironwake-data"
    )]
    data_dir: PathBuf,
    /// Folder for the boot files [default: DATA_DIR/assets]
    #[arg(long, value_name = "DIR", env = "IRONWAKE_ASSETS_DIR")]
    assets_dir: Option<PathBuf>,
}

impl Location {
    fn assets(&self) -> PathBuf {
        (self.assets_dir.clone()).unwrap_or_else(|| self.data_dir.join("assets"))
    }
}

/// The folder that boot files are read from: the one named, else the data folder's, else the one
/// that came with this program in an archive.
pub fn folder_to_read(named: Option<&Path>, data_dir: &Path) -> PathBuf {
    let own = data_dir.join("assets");
    // A build that failed leaves only its cache.
    let is_used = |folder: &Path| {
        ["ipxe", "agent"]
            .iter()
            .any(|part| folder.join(part).exists())
    };
    let packaged = || {
        let program = std::env::current_exe().ok()?;
        Some(program.parent()?.parent()?.join("share/ironwake")).filter(|folder| is_used(folder))
    };
    match named {
        Some(named) => named.to_owned(),
        None if is_used(&own) => own,
        None => packaged().unwrap_or(own),
    }
}

#[derive(clap::Args)]
struct Build {
    #[command(flatten)]
    location: Location,
    /// Folder for downloaded packages and compressed modules [default: ASSETS_DIR/cache]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The agent, statically linked [default: the one installed beside this program]
    #[arg(long, value_name = "FILE")]
    agent: Option<PathBuf>,
    /// Use this kernel
    #[arg(
        long,
        value_name = "FILE",
        requires = "modules",
        group = "kernel-source"
    )]
    kernel: Option<PathBuf>,
    /// That kernel's modules, such as /lib/modules/RELEASE
    #[arg(
        long,
        value_name = "DIR",
        requires = "kernel",
        conflicts_with_all = ["kernel_deb", "kernel_suite"]
    )]
    modules: Option<PathBuf>,
    /// Take the kernel and its modules from this package
    #[arg(long, value_name = "FILE", group = "kernel-source")]
    kernel_deb: Option<PathBuf>,
    /// Download the kernel of this Debian release. Later ones need more than 256 MB of memory
    #[arg(
        long,
        value_name = "NAME",
        default_value = "bookworm",
        value_parser = suite,
        group = "kernel-source"
    )]
    kernel_suite: String,
    /// Take iPXE's binaries from this folder
    #[arg(long, value_name = "DIR", conflicts_with = "ipxe_deb")]
    ipxe: Option<PathBuf>,
    /// Take iPXE's binaries from this package
    #[arg(long, value_name = "FILE")]
    ipxe_deb: Option<PathBuf>,
    /// Debian mirror [default: the one in this machine's apt sources, else deb.debian.org]
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Download the newest packages even if the cache has some
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    format: FormatArg,
}

impl Build {
    fn recipe(self) -> Result<Recipe, Failure> {
        let assets_dir = self.location.assets();
        Ok(Recipe {
            cache_dir: self.cache_dir.unwrap_or_else(|| assets_dir.join("cache")),
            assets_dir,
            agent: match self.agent {
                Some(agent) => AgentSource::Given(agent),
                None => AgentSource::beside(&std::env::current_exe()?),
            },
            kernel: match (self.kernel.zip(self.modules), self.kernel_deb) {
                (Some((image, modules)), _) => KernelSource::Files { image, modules },
                (None, Some(package)) => KernelSource::Package(package),
                (None, None) => KernelSource::Debian {
                    suite: self.kernel_suite,
                },
            },
            ipxe: match (self.ipxe, self.ipxe_deb) {
                (Some(folder), _) => IpxeSource::Folder(folder),
                (None, Some(package)) => IpxeSource::Package(package),
                (None, None) => IpxeSource::Debian,
            },
            mirror: self.mirror,
            refresh: self.refresh,
        })
    }
}

fn suite(name: &str) -> Result<String, &'static str> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_lowercase() || c == '-') {
        return Err("give the name of a Debian release, such as trixie");
    }
    Ok(name.to_owned())
}

pub async fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Some(Command::Export(export)) => export.run().await,
        Some(Command::Import(import)) => import.run(),
        None => {
            let format = args.build.format.output;
            let progress = Progress::spinner("Building the boot files");
            let files = build(
                &args.build.recipe()?,
                &|step| progress.suspend(|| output::note(step)),
                &|done, total| progress.transfer(done, total),
            )?;
            drop(progress);
            print_files(files, format)
        }
    }
}

fn print_files(files: Vec<(PathBuf, u64)>, format: Format) -> Result<(), Failure> {
    if let Format::Json = format {
        let entry =
            |(path, size): &(PathBuf, u64)| json!({"path": path.to_string_lossy(), "size": size});
        return print_json(&Vec::from_iter(files.iter().map(entry)));
    }
    for (path, size) in files {
        print(&format!("{:>7}  {}\n", format_bytes(size), path.display()))?;
    }
    Ok(())
}
