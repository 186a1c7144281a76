//! The flag that lets `file://` URLs reach further than the assets folder.

use std::env;
use std::path::{Path, PathBuf};

use ironwake_store as store;

use super::StoreArgs;
use crate::assets::Reach;
use crate::ui;

/// A pod's credentials for its cluster.
const POD_SECRETS: &str = "/var/run/secrets";

#[derive(clap::Args)]
pub struct AllowedFiles {
    /// Let Environments name files in this folder by file://, as they may in the assets folder; repeatable
    #[arg(
        long,
        value_name = "DIR",
        env = "IRONWAKE_ALLOW_FILES",
        value_delimiter = ','
    )]
    allow_files: Vec<PathBuf>,
}

impl AllowedFiles {
    pub fn reach(&self, assets: &Path, store: &StoreArgs, manifests: &[PathBuf]) -> Reach {
        let data = &store.data_dir;
        let mut private = vec![
            data.clone(),
            store::embedded_file(data),
            data.join(ui::TOKEN_FILE),
            POD_SECRETS.into(),
        ];
        private.extend(store.kubeconfig.clone());
        private.extend(env::home_dir().map(|home| home.join(".kube")));
        private.extend(env::var_os("KUBECONFIG").iter().flat_map(env::split_paths));
        private.retain(|path| !path.as_os_str().is_empty());
        Reach {
            allowed: [&self.allow_files[..], &[assets.to_owned()]].concat(),
            private,
            manifests: manifests.to_vec(),
        }
    }
}
