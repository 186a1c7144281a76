//! Turns a kernel and its modules into the agent's kernel and modules archive, once for each input.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ironwake_text::count;
use ironwake_text::hex;
use ring::digest::{Context, SHA256};

use super::debian::Unpacked;
use super::initramfs;
use super::{
    Architecture, BuildError, Cache, KERNEL, NOTICE, cannot, create_dir, files_below, modules,
    read, write,
};

const MODULES: &str = "modules";

pub struct Kernel {
    pub image: Vec<u8>,
    /// A compressed cpio archive of `/lib/modules`.
    pub modules: Vec<u8>,
    pub notice: Option<Vec<u8>>,
}

pub struct Preparer<'a> {
    pub cache: &'a Cache,
    pub arch: Architecture,
    pub say: &'a dyn Fn(&str),
}

impl Preparer<'_> {
    pub fn package(&self, package: &Path) -> Result<Kernel, BuildError> {
        self.cached(&[package.to_owned()], || {
            (self.say)("Unpacking the kernel");
            let unpacked = Unpacked::new(package, self.cache)?;
            let image = unpacked.find(|name| name.starts_with("vmlinuz-"));
            let order = unpacked.find(|name| name == "modules.order");
            let (Some(image), Some(modules)) = (image, order.as_deref().and_then(Path::parent))
            else {
                let problem = "does not hold both a kernel and its modules; \
                               name a package such as linux-image-6.1.0-40-amd64";
                return Err(BuildError::input(package, problem));
            };
            let notice = unpacked.find(|name| name == NOTICE);
            self.prepare(&image, modules, notice.as_deref())
        })
    }

    pub fn files(&self, image: &Path, modules: &Path) -> Result<Kernel, BuildError> {
        let mut inputs = vec![image.to_owned()];
        inputs.extend(files_below(modules)?.iter().map(|file| modules.join(file)));
        self.cached(&inputs, || self.prepare(image, modules, None))
    }

    fn prepare(
        &self,
        image_file: &Path,
        modules: &Path,
        notice: Option<&Path>,
    ) -> Result<Kernel, BuildError> {
        let image = read(image_file)?;
        let release = self.arch.kernel_release(&image).ok_or_else(|| {
            let (arch, format) = (self.arch.name(), self.arch.kernel_format());
            let problem =
                format!("is not a Linux kernel for {arch} ({format}), as the agent needs");
            BuildError::input(image_file, problem)
        })?;
        let root = self.cache.scratch()?;
        let drivers = modules::stage(modules, release, self.arch, root.path())?;
        (self.say)(&format!(
            "Compressing {} of Linux {release}",
            count(drivers, "module")
        ));
        Ok(Kernel {
            modules: initramfs::of_folder(root.path(), self.cache)?,
            notice: notice.map(read).transpose()?,
            image,
        })
    }

    fn cached(
        &self,
        inputs: &[PathBuf],
        prepare: impl FnOnce() -> Result<Kernel, BuildError>,
    ) -> Result<Kernel, BuildError> {
        let entry = self.cache.dir.join("kernels").join(self.key(inputs)?);
        if let (Ok(image), Ok(modules)) = (read(&entry.join(KERNEL)), read(&entry.join(MODULES))) {
            return Ok(Kernel {
                image,
                modules,
                notice: read(&entry.join(NOTICE)).ok(),
            });
        }
        let kernel = prepare()?;
        let scratch = self.cache.scratch()?;
        let folder = scratch.path().join("entry");
        create_dir(&folder)?;
        write(&folder.join(KERNEL), &kernel.image)?;
        write(&folder.join(MODULES), &kernel.modules)?;
        if let Some(notice) = &kernel.notice {
            write(&folder.join(NOTICE), notice)?;
        }
        Cache::keep(&folder, &entry)?;
        Ok(kernel)
    }

    /// Changes whenever an input does, or the way in which inputs are treated.
    fn key(&self, inputs: &[PathBuf]) -> Result<String, BuildError> {
        let mut digest = Context::new(&SHA256);
        let method = (
            env!("CARGO_PKG_VERSION"),
            self.arch.name(),
            modules::wanted(self.arch),
            modules::UNWANTED,
        );
        digest.update(format!("{method:?}").as_bytes());
        for input in inputs {
            let file = input.metadata().map_err(cannot("read", input))?;
            let stamp = (
                input.file_name(),
                file.len(),
                file.mtime(),
                file.mtime_nsec(),
            );
            digest.update(format!("{stamp:?}").as_bytes());
        }
        Ok(hex(digest.finish().as_ref()))
    }
}
