//! Finds a cluster as kubectl does.

use std::path::PathBuf;
use std::{env, fmt};

use ironwake_text::{list, with_causes};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::Error;

/// One of kubectl's contexts.
#[derive(Clone, Debug)]
pub struct Context {
    /// Unset means the files of `KUBECONFIG`, else `~/.kube/config`.
    pub file: Option<PathBuf>,
    /// Unset means the current one.
    pub name: Option<String>,
}

impl Context {
    pub(super) async fn config(&self) -> Result<Config, Error> {
        let kubeconfig = self.read()?;
        if let Some(name) = &self.name
            && kubeconfig.contexts.iter().all(|known| known.name != *name)
        {
            let known = list(kubeconfig.contexts.iter().map(|known| &known.name));
            return Err(Error::Unavailable(format!(
                "the kubeconfig {} has no context {name:?}; give --context one of: {known}",
                self.place()
            )));
        }
        let options = KubeConfigOptions {
            context: self.name.clone(),
            ..KubeConfigOptions::default()
        };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        config.map_err(|error| self.unusable(error))
    }

    /// What is wrong with the files is told when the cluster is reached.
    pub fn namespace(&self) -> Option<String> {
        let kubeconfig = self.read().ok()?;
        let name = self.name.clone().or(kubeconfig.current_context)?;
        let found = (kubeconfig.contexts.into_iter()).find(|known| known.name == name)?;
        found.context?.namespace.filter(|name| !name.is_empty())
    }

    fn files(&self) -> Vec<PathBuf> {
        match (&self.file, env::var_os("KUBECONFIG")) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(files)) if !files.is_empty() => env::split_paths(&files).collect(),
            (None, _) => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        }
    }

    /// The first file to set a value wins, and one that does not exist is passed over.
    fn read(&self) -> Result<Kubeconfig, Error> {
        let mut files = self.files();
        if files.iter().any(|file| file.exists()) {
            files.retain(|file| file.exists());
        }
        let merged = files
            .iter()
            .try_fold(Kubeconfig::default(), |merged, file| {
                let mut next = Kubeconfig::read_from(file)?;
                // kubectl writes an empty one for none.
                next.current_context.take_if(|name| name.is_empty());
                merged.merge(next)
            });
        merged.map_err(|error| self.unusable(error))
    }

    fn place(&self) -> String {
        list(self.files().iter().map(|file| file.display()))
    }

    fn unusable(&self, error: KubeconfigError) -> Error {
        let cause = match error {
            KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
            // The parser quotes the file, which holds credentials.
            KubeconfigError::Parse(_) => "it is not a kubeconfig in YAML".to_owned(),
            other => with_causes(&other),
        };
        Error::Unavailable(format!(
            "cannot use the kubeconfig {}: {cause}; give one that works with kubectl",
            self.place()
        ))
    }
}

impl fmt::Display for Context {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(out, "the context {name}"),
            None => out.write_str("the current context"),
        }
    }
}
