//! The token that `serve` makes when it is given none.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use ironwake_api::{Kind, Secret};
use ironwake_store::{self as store, Store};

use super::token::{Token, random_word, read_start};

/// Within the data folder.
pub const TOKEN_FILE: &str = "ui-token";
const SECRET_NAME: &str = "ironwake-dashboard-token";
const SECRET_ENTRY: &str = "token";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot keep the dashboard's token in {}: {cause}; make that folder writable, or give \
         --ui-token-file",
        path.display()
    )]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// For the embedded store, where the file is the token's only place.
pub fn of_folder(data_dir: &Path) -> Result<Token, Error> {
    let path = data_dir.join(TOKEN_FILE);
    if let Some(token) = read_private(&path).and_then(|text| Token::new(&text).ok()) {
        return Ok(token);
    }
    if path.symlink_metadata().is_ok() {
        tracing::warn!(
            "{} is replaced, since it holds no token or other users could read it",
            path.display()
        );
    }
    let text = random_word()?;
    write(data_dir, &text)?;
    Token::new(text.as_bytes()).map_err(|fault| store::Error::Unavailable(fault.to_owned()).into())
}

/// For a cluster, whose replicas must agree and whose pods lose their folders. The file is a copy.
pub async fn of_cluster(
    store: &dyn Store,
    namespace: &str,
    data_dir: &Path,
) -> Result<Token, Error> {
    let key = Kind::Secret.key(namespace, SECRET_NAME);
    loop {
        if let Some(secret) = store.read::<Secret>(&key).await? {
            let text = secret.text(SECRET_ENTRY).unwrap_or_default();
            let token = Token::new(text.expose().as_bytes()).map_err(|fault| {
                let fix = "delete the Secret to have a new token made";
                let why = format!("its entry {SECRET_ENTRY:?} {fault}; {fix}");
                store::Error::Invalid(key.clone(), why)
            })?;
            write(data_dir, text.expose())?;
            return Ok(token);
        }
        let secret = Secret::manifest(&key, &[(SECRET_ENTRY, &random_word()?)]);
        match store.create(&key, secret).await {
            Ok(_) | Err(store::Error::AlreadyExists(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// In a folder that others may write, the file may be one of theirs.
fn read_private(path: &Path) -> Option<Vec<u8>> {
    let found = fs::symlink_metadata(path).ok()?;
    let is_own = found.uid() == rustix::process::geteuid().as_raw();
    let is_private = found.is_file() && is_own && found.mode() & 0o077 == 0;
    is_private.then(|| read_start(path).ok())?
}

/// The file has mode 0600 from the start, and its name only once it is whole.
fn write(data_dir: &Path, text: &str) -> Result<(), Error> {
    let path = data_dir.join(TOKEN_FILE);
    let steps = || {
        (DirBuilder::new().recursive(true).mode(0o700)).create(data_dir)?;
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        writeln!(file, "{}", text.trim())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    steps().map_err(|cause| Error::File { path, cause })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn kept_in(folder: &Path) -> String {
        let path = folder.join(TOKEN_FILE);
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn the_file_is_kept_unless_it_is_damaged_or_was_open_to_others() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, path) = (folder.path(), folder.path().join(TOKEN_FILE));
        of_folder(folder).unwrap();
        let first = kept_in(folder);
        assert!(of_folder(folder).unwrap().is(&first));

        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        assert!(!of_folder(folder).unwrap().is(&first));
        fs::write(&path, "").unwrap();
        assert!(of_folder(folder).unwrap().is(&kept_in(folder)));
    }

    #[tokio::test]
    async fn replicas_agree_on_one_token() {
        let (store, top) = (store::in_memory(), tempfile::tempdir().unwrap());
        let [one, other] = ["a", "b"].map(|name| top.path().join(name));
        let token = of_cluster(&*store, "", &one).await.unwrap();
        of_cluster(&*store, "", &other).await.unwrap();
        assert!(token.is(&kept_in(&one)) && token.is(&kept_in(&other)));
    }
}
