//! The files of one Talos release, in the folder that `scripts/talos-files` has checked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ironwake_lab::{run, tool};

pub struct Files {
    /// Such as `v1.13.9`.
    pub version: String,
    folder: PathBuf,
    /// Those of Kubernetes and etcd. There may be none.
    pub images: Vec<Image>,
}

pub struct Image {
    pub archive: PathBuf,
    /// Such as `registry.k8s.io/etcd:v3.6.12`.
    pub reference: String,
}

impl Files {
    pub fn new(version: &str, folder: &Path) -> Self {
        let folder = std::path::absolute(folder).expect("the folder has a name");
        let entries = fs::read_dir(folder.join("images")).into_iter().flatten();
        Self {
            version: version.to_owned(),
            images: (entries.flatten().map(|entry| Image::read(entry.path()))).collect(),
            folder,
        }
    }

    pub fn kernel(&self) -> PathBuf {
        self.folder.join("vmlinuz-amd64")
    }

    pub fn initramfs(&self) -> PathBuf {
        self.folder.join("initramfs-amd64.xz")
    }

    pub fn installer(&self) -> PathBuf {
        self.folder.join("installer-amd64.tar")
    }

    /// The installer of the next patch release and its version, if the folder has it.
    pub fn next_installer(&self) -> Option<(PathBuf, String)> {
        let (series, patch) = self.version.rsplit_once('.')?;
        let version = format!("{series}.{}", patch.parse::<u32>().ok()? + 1);
        Some((self.folder.join("installer-next-amd64.tar"), version)).filter(|it| it.0.exists())
    }

    pub fn talosctl(&self) -> PathBuf {
        self.folder.join("talosctl-linux-amd64")
    }

    /// The version of the kubelet's image, if there is one.
    pub fn kubernetes_version(&self) -> Option<&str> {
        let mut references = self.images.iter().map(|image| &image.reference);
        references.find_map(|reference| Some(reference.split_once("/kubelet:")?.1))
    }
}

impl Image {
    fn read(archive: PathBuf) -> Self {
        let mut tar = Command::new(tool("tar"));
        let manifest = run(tar.arg("-xOf").arg(&archive).arg("manifest.json")).json();
        let reference = manifest[0]["RepoTags"][0].as_str().unwrap_or_else(|| {
            let archive = archive.display();
            panic!("{archive} does not name its image: save it by its tag, as `docker save` does")
        });
        Self {
            reference: reference.to_owned(),
            archive,
        }
    }
}
