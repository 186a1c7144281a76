//! Assembles the assets folder from Debian's packages or from files that the operator names.
//!
//! Packages are unpacked and never installed. Nothing in the assets folder changes until every
//! new file is whole.

mod architecture;
mod bytes;
mod debian;
mod elf;
mod flaws;
mod initramfs;
mod ipxe;
mod kernel;
mod libraries;
mod modules;
pub(super) mod pe;
mod tool;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::files::{AGENT_FOLDER, INITRAMFS, IPXE_FOLDER, KERNEL};
use architecture::Architecture;
use debian::{Archive, Package};
pub use flaws::flaws;

/// The name under which a package's licence notice lies beside its files.
const NOTICE: &str = "copyright";

pub struct Recipe {
    pub assets_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub agent: AgentSource,
    pub kernel: KernelSource,
    pub ipxe: IpxeSource,
    /// A Debian mirror to use in place of this machine's own.
    pub mirror: Option<String>,
    /// Ask the mirror for its newest packages even if the cache has some.
    pub refresh: bool,
}

pub enum AgentSource {
    /// Named by the operator. It may have been built anywhere, so it must be static.
    Given(PathBuf),
    /// Installed with this program. It runs on this host, whose libraries can go with it.
    Installed(PathBuf),
}

impl AgentSource {
    /// The static agent of an archive or of `make install`, else the one of `cargo install`.
    pub fn beside(program: &Path) -> Self {
        let [usual, other] = ["ironwake-agent", "ironwake-init"].map(|n| program.with_file_name(n));
        Self::Installed(match !usual.exists() && other.exists() {
            true => other,
            false => usual,
        })
    }

    fn path(&self) -> &Path {
        match self {
            Self::Given(path) | Self::Installed(path) => path,
        }
    }
}

/// Told how many bytes of a download have arrived, and how many there are.
pub type Transfer<'a> = &'a (dyn Fn(u64, u64) + Sync);

pub enum KernelSource {
    Debian { suite: String },
    Package(PathBuf),
    Files { image: PathBuf, modules: PathBuf },
}

pub enum IpxeSource {
    Debian,
    Package(PathBuf),
    Folder(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("cannot {action} {}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{what} is missing; install the package {package}")]
    Missing {
        what: &'static str,
        package: &'static str,
    },
    #[error("{program} failed: {message}")]
    Tool {
        program: &'static str,
        message: String,
    },
    #[error("{} {problem}", path.display())]
    Input { path: PathBuf, problem: String },
    #[error(
        "cannot download {package} from Debian {suite}; name another mirror with --mirror, \
         or packages on disk with --kernel-deb and --ipxe-deb"
    )]
    Download {
        package: &'static str,
        suite: String,
        source: Box<BuildError>,
    },
}

impl BuildError {
    fn input(path: &Path, problem: impl Into<String>) -> Self {
        Self::Input {
            path: path.to_owned(),
            problem: problem.into(),
        }
    }
}

/// For `map_err`: says what could not be done to which file.
fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> BuildError + use<> {
    let path = path.to_owned();
    move |source| BuildError::File {
        action,
        path,
        source,
    }
}

/// A file for the assets folder.
struct Output {
    name: &'static str,
    content: Vec<u8>,
}

/// Builds iPXE and the files for the agent's architecture, telling `say` of each slow step. Gives
/// each file and its size.
pub fn build(
    recipe: &Recipe,
    say: &dyn Fn(&str),
    transfer: Transfer,
) -> Result<Vec<(PathBuf, u64)>, BuildError> {
    let agent = elf::read_agent(&recipe.agent)?;
    let arch = agent.arch;
    let libraries = match &agent.loader {
        Some(loader) => libraries::needed_by(recipe.agent.path(), loader)?,
        None => Vec::new(),
    };
    tool::ZSTD.find()?;
    let cache = Cache::open(&recipe.cache_dir, say)?;
    let archive = Archive {
        cache: &cache,
        mirror: recipe.mirror.as_deref(),
        refresh: recipe.refresh,
        say,
        transfer,
    };

    let ipxe = match &recipe.ipxe {
        IpxeSource::Debian => ipxe::from_package(&archive.fetch(Package::Ipxe)?, &cache)?,
        IpxeSource::Package(file) => ipxe::from_package(file, &cache)?,
        IpxeSource::Folder(folder) => ipxe::from_folder(folder)?,
    };
    let kernels = kernel::Preparer {
        cache: &cache,
        arch,
        say,
    };
    let kernel = match &recipe.kernel {
        KernelSource::Debian { suite } => {
            kernels.package(&archive.fetch(Package::Kernel { suite, arch })?)?
        }
        KernelSource::Package(file) => kernels.package(file)?,
        KernelSource::Files { image, modules } => kernels.files(image, modules)?,
    };

    // Linux unpacks archives that follow one another, so the modules are compressed only once.
    let mut initramfs = kernel.modules;
    initramfs.extend(initramfs::with_init(&agent.program, &libraries, &cache)?);
    let mut agent_files = vec![
        Output {
            name: KERNEL,
            content: kernel.image,
        },
        Output {
            name: INITRAMFS,
            content: initramfs,
        },
    ];
    agent_files.extend(kernel.notice.map(|content| Output {
        name: NOTICE,
        content,
    }));

    let dir = &recipe.assets_dir;
    for file in ipxe::left_over(&dir.join(IPXE_FOLDER), &ipxe) {
        let file = file.display();
        say(&format!(
            "Keeping the earlier {file}; delete it if machines are not to load it"
        ));
    }
    let folders = [
        (dir.join(AGENT_FOLDER).join(arch.name()), agent_files),
        (dir.join(IPXE_FOLDER), ipxe),
    ];
    for (folder, outputs) in &folders {
        point_out_lost_signatures(folder, outputs, say);
    }
    install(&folders)
}

/// Under Secure Boot, machines would stop booting at the next restart of `serve`.
fn point_out_lost_signatures(folder: &Path, outputs: &[Output], say: &dyn Fn(&str)) {
    for Output { name, content } in outputs {
        let path = folder.join(name);
        if fs::read(&path).is_ok_and(|old| pe::signatures(&old) > pe::signatures(content)) {
            say(&format!(
                "Replacing {}, which was signed; sign the new file before you restart `serve`",
                path.display()
            ));
        }
    }
}

/// Writes every file under a hidden name, and only then renames them, so that a full disk cannot
/// leave a new kernel beside old modules. The operator's other files stay.
fn install(folders: &[(PathBuf, Vec<Output>)]) -> Result<Vec<(PathBuf, u64)>, BuildError> {
    let mut staged = Vec::new();
    for (folder, outputs) in folders {
        create_dir(folder)?;
        for Output { name, content } in outputs {
            let path = folder.join(name);
            let file = stage(folder, content).map_err(cannot("write", &path))?;
            staged.push((file, path, content.len() as u64));
        }
    }
    let mut written = Vec::new();
    for (file, path, size) in staged {
        (file.persist(&path).map_err(io::Error::from)).map_err(cannot("replace", &path))?;
        written.push((path, size));
    }
    Ok(written)
}

fn stage(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    // `serve` may run as another user.
    let readable = fs::Permissions::from_mode(0o644);
    let mut file = (tempfile::Builder::new().permissions(readable)).tempfile_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Downloaded packages and prepared kernels. One build at a time holds it.
struct Cache {
    dir: PathBuf,
    _lock: File,
}

impl Cache {
    const SCRATCH: &str = "ironwake-scratch";

    fn open(dir: &Path, say: &dyn Fn(&str)) -> Result<Self, BuildError> {
        // apt takes a relative path to be below its own folders.
        let dir = std::path::absolute(dir).map_err(cannot("use the cache folder", dir))?;
        create_dir(&dir)?;
        let path = dir.join("ironwake.lock");
        let lock = File::create(&path).map_err(cannot("create", &path))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            say(&format!("Waiting for another build in {}", dir.display()));
        }
        lock.lock().map_err(cannot("lock", &path))?;
        // Whatever is here was left by a build that was killed.
        drop(fs::remove_dir_all(dir.join(Self::SCRATCH)));
        Ok(Self { dir, _lock: lock })
    }

    /// A folder that goes when it is dropped, on the cache's file system.
    fn scratch(&self) -> Result<tempfile::TempDir, BuildError> {
        let parent = self.dir.join(Self::SCRATCH);
        create_dir(&parent)?;
        tempfile::tempdir_in(&parent).map_err(cannot("create a folder in", &parent))
    }

    /// Makes a finished folder the cache's entry, in one step.
    fn keep(folder: &Path, entry: &Path) -> Result<(), BuildError> {
        entry.parent().map(create_dir).transpose()?;
        drop(fs::remove_dir_all(entry));
        fs::rename(folder, entry).map_err(cannot("create", entry))
    }
}

fn create_dir(path: &Path) -> Result<(), BuildError> {
    fs::create_dir_all(path).map_err(cannot("create the folder", path))
}

fn read(path: &Path) -> Result<Vec<u8>, BuildError> {
    fs::read(path).map_err(cannot("read", path))
}

/// Writes through to the disk, so that a power cut leaves no torn file in the cache.
fn write(path: &Path, content: &[u8]) -> Result<(), BuildError> {
    (fs::write(path, content).and_then(|()| File::open(path)?.sync_all()))
        .map_err(cannot("write", path))
}

/// The regular files below a folder, relative to it and sorted. Links are not followed.
fn files_below(root: &Path) -> Result<Vec<PathBuf>, BuildError> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let path = root.join(&folder);
        for entry in fs::read_dir(&path).map_err(cannot("list", &path))? {
            let entry = entry.map_err(cannot("list", &path))?;
            let kind = entry.file_type().map_err(cannot("list", &path))?;
            if kind.is_dir() {
                folders.push(folder.join(entry.file_name()));
            } else if kind.is_file() {
                files.push(folder.join(entry.file_name()));
            }
        }
    }
    files.sort();
    Ok(files)
}
