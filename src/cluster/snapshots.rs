//! Snapshots of etcd: taking one whole, and keeping the newest in a folder or a bucket.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ironwake_api::{Key, S3Bucket, Secret};
use ironwake_text::with_causes;
use jiff::Timestamp;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Client, RequestBuilder};
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use tempfile::NamedTempFile;

use crate::assets::http_client;
use crate::talos_api::Node;

pub const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(3600);

/// Downloads one into a new file in `folder`, which only its owner can read.
pub async fn take(node: &Node, folder: &Path) -> Result<NamedTempFile, String> {
    let failed = |error: io::Error| format!("cannot write in {}: {error}", folder.display());
    let mut file = tempfile::Builder::new()
        .prefix(".ironwake-snapshot")
        .tempfile_in(folder)
        .map_err(failed)?;
    node.download_snapshot(&mut file).await?;
    let copy = file.reopen().map_err(failed)?;
    let checked =
        tokio::task::spawn_blocking(move || copy.sync_all().and_then(|()| is_whole(&copy)));
    match checked
        .await
        .map_err(io::Error::other)
        .flatten()
        .map_err(failed)?
    {
        true => Ok(file),
        false => Err(format!(
            "the snapshot from {} is cut short or damaged",
            node.address()
        )),
    }
}

/// etcd ends a snapshot with the SHA-256 of the rest. The file is left at its start.
pub fn is_whole(mut file: &File) -> io::Result<bool> {
    let length = file
        .metadata()?
        .len()
        .saturating_sub(SHA256_OUTPUT_LEN as u64);
    let (mut context, mut piece, mut content) =
        (Context::new(&SHA256), vec![0; 1 << 16], file.take(length));
    while let size @ 1.. = content.read(&mut piece)? {
        context.update(&piece[..size]);
    }
    let mut end = Vec::new();
    file.read_to_end(&mut end)?;
    file.rewind()?;
    Ok(length > 0 && end == context.finish().as_ref())
}

/// Where one cluster's snapshots go.
pub struct Archive {
    pub cluster: Key,
    /// With a bucket, each snapshot only passes through it.
    pub folder: PathBuf,
    pub bucket: Option<(S3Bucket, Secret)>,
    pub keep: usize,
}

impl Archive {
    /// Adds a snapshot, and then removes the oldest.
    pub async fn add(&self, node: &Node, now: Timestamp) -> Result<(), String> {
        let failed =
            |error: io::Error| format!("cannot write in {}: {error}", self.folder.display());
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .map_err(failed)?;
        let (file, name) = (
            take(node, &self.folder).await?,
            format!("{}{}.db", self.stem(), now.strftime(TIME_FORMAT)),
        );
        if let Some((bucket, secret)) = &self.bucket {
            return self.upload(bucket, secret, file, &name).await;
        }
        file.persist(self.folder.join(name))
            .map_err(|error| failed(error.error))?;
        File::open(&self.folder)
            .and_then(|it| it.sync_all())
            .map_err(failed)?;
        let entries = fs::read_dir(&self.folder).map_err(failed)?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        (self.surplus(names, "").iter())
            .try_for_each(|name| fs::remove_file(self.folder.join(name)).map_err(failed))
    }

    fn stem(&self) -> String {
        format!("{}.{}-", self.cluster.namespace, self.cluster.name)
    }

    /// The oldest of this cluster's own snapshots. No other name is ever among them.
    fn surplus(&self, names: impl Iterator<Item = String>, prefix: &str) -> Vec<String> {
        let stem = format!("{prefix}{}", self.stem());
        let is_own = |name: &String| {
            let time = name
                .strip_prefix(&stem)
                .and_then(|rest| rest.strip_suffix(".db"));
            time.is_some_and(|time| jiff::civil::DateTime::strptime(TIME_FORMAT, time).is_ok())
        };
        let mut own = Vec::from_iter(names.filter(is_own));
        own.sort();
        own.truncate(own.len().saturating_sub(self.keep));
        own
    }

    async fn upload(
        &self,
        spec: &S3Bucket,
        secret: &Secret,
        file: NamedTempFile,
        name: &str,
    ) -> Result<(), String> {
        let [id, key] =
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| secret.text(name));
        let credentials = Credentials::new(id?.expose().trim(), key?.expose().trim());
        let region = Some(spec.region.clone())
            .filter(|it| !it.is_empty())
            .unwrap_or("us-east-1".to_owned());
        let endpoint = format!("{}/", spec.endpoint.trim_end_matches('/'))
            .parse()
            .ok();
        let bucket = (endpoint
            .and_then(|url| Bucket::new(url, UrlStyle::Path, spec.bucket.clone(), region).ok()))
        .ok_or("etcdBackup.s3 has no endpoint and bucket that make a URL")?;
        let client: Client = http_client(bucket.base_url()).map_err(|error| with_causes(&error))?;
        let (signed, prefix) = (Some(&credentials), &spec.prefix);
        let body = tokio::fs::File::open(file.path())
            .await
            .map_err(|error| error.to_string())?;
        let length = body
            .metadata()
            .await
            .map_err(|error| error.to_string())?
            .len();
        let url = bucket
            .put_object(signed, &format!("{prefix}{name}"))
            .sign(SIGNATURE_LIFETIME);
        send(
            spec,
            client.put(url).header(CONTENT_LENGTH, length).body(body),
        )
        .await?;
        // A page has 1,000 names, the oldest first, and `keep` is below that.
        let mut listing = bucket.list_objects_v2(signed);
        listing.with_prefix(format!("{prefix}{}", self.stem()));
        let page = send(spec, client.get(listing.sign(SIGNATURE_LIFETIME))).await?;
        let page = ListObjectsV2::parse_response(&page)
            .map_err(|_| format!("bucket {} cannot be listed", spec.bucket))?;
        for old in self.surplus(page.contents.into_iter().map(|it| it.key), prefix) {
            send(
                spec,
                client.delete(bucket.delete_object(signed, &old).sign(SIGNATURE_LIFETIME)),
            )
            .await?;
        }
        Ok(())
    }
}

/// The error leaves out the URL, which is signed.
async fn send(spec: &S3Bucket, request: RequestBuilder) -> Result<String, String> {
    let exchange = async {
        request
            .timeout(SIGNATURE_LIFETIME)
            .send()
            .await?
            .error_for_status()?
            .text()
            .await
    };
    exchange.await.map_err(|error| {
        format!(
            "bucket {}: {}; check etcdBackup.s3 and its credentials",
            spec.bucket,
            with_causes(&error.without_url())
        )
    })
}
