//! The flags by which `render`, `explain` and `check` name what they read.

use std::path::{Path, PathBuf};

use ironwake_api::Kind;
use ironwake_plan::config::ClassPatches;
use ironwake_store::manifest::{self, Diagnostic};
use ironwake_talos::{self as talos, Config};
use ironwake_text::with_causes;
use ironwake_yaml as yaml;

use super::{Failure, StoreArgs, output};
use crate::explain::GivenBases;
use crate::explain::sources::{Base, Sources};
use crate::explain::subject::Supposition;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Read manifests from a file, a folder or - for standard input, and not the store; repeatable
    #[arg(short, long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// The machine config to start from, in place of the one in a claim's Secret; repeatable, for
    /// each role or as SET=FILE
    #[arg(long, value_name = "[SET=]FILE")]
    pub base: Vec<PathBuf>,
    /// Which servers a class with no `apply` applies to: matched or selected [default: as for the store's `serve`, else matched]
    #[arg(long, value_name = "POLICY", env = "IRONWAKE_CLASS_PATCHES")]
    class_patches: Option<ClassPatches>,
    #[command(flatten)]
    pub store: StoreArgs,
}

impl SourceArgs {
    pub async fn load(&self) -> Result<Sources, Failure> {
        one_standard_input(self.files.iter().chain(&self.base))?;
        let given = self.read_bases()?;
        let mut sources = match self.files.is_empty() {
            true => Sources::of_store(self.store.connect().await?, self.class_patches).await?,
            false => Sources::of_files(manifest::read(&self.files), self.class_patches),
        };
        let claims = Vec::from_iter(sources.fleet.claims_and_templates());
        if let Some((name, _)) = (given.named.iter())
            .find(|(name, _)| !claims.iter().any(|it| GivenBases::is_named(name, it)))
        {
            let known = ironwake_text::list(claims.iter().map(|it| &it.name));
            return Err(Failure::Usage(format!(
                "--base names the set {name:?}; the sets are [{known}]"
            )));
        }
        sources.given_bases = given;
        Ok(sources)
    }

    fn read_bases(&self) -> Result<GivenBases, Failure> {
        let mut given = GivenBases::default();
        for path in &self.base {
            match path
                .to_str()
                .and_then(|it| it.split_once('='))
                .filter(|_| !path.exists())
            {
                Some((set, file)) => given
                    .named
                    .push((set.to_owned(), read_base(Path::new(file))?)),
                None => given.general.push(read_base(path)?),
            }
        }
        Ok(given)
    }

    /// For a command whose output is something other than the files' faults.
    pub async fn load_and_print_faults(&self) -> Result<Sources, Failure> {
        let sources = self.load().await?;
        for diagnostic in sources.manifests().iter().flat_map(|it| &it.diagnostics) {
            output::note(&diagnostic.to_string());
        }
        for (cluster, why) in &sources.refusals {
            output::note(&format!("warning: {cluster} is refused: {why}"));
        }
        for cluster in sources
            .manifests()
            .iter()
            .flat_map(|_| sources.fleet.talos_clusters.keys())
        {
            output::note(&format!(
                "note: unless the files have the secrets of {cluster}, its configs here have made-up keys"
            ));
        }
        Ok(sources)
    }
}

#[derive(clap::Args)]
pub struct MemberArgs {
    /// The ServerSet to see the server as a member of, if several could take it
    #[arg(long, value_name = "NAME", requires = "server")]
    set: Option<String>,
    /// Namespace of that set
    #[arg(short, long, value_name = "NAME", requires = "set")]
    namespace: Option<String>,
    /// Which member to see it as, if the set fills in order; by default the next
    #[arg(long, value_name = "N", requires = "server")]
    index: Option<u16>,
}

impl MemberArgs {
    pub fn through(&self, class: Option<&str>) -> Supposition {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        Supposition {
            class: class.map(str::to_owned),
            set: (self.set.as_ref()).map(|name| Kind::ServerSet.key(namespace, name)),
            index: self.index,
        }
    }
}

pub fn one_standard_input<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), Failure> {
    if paths.filter(|path| path.as_os_str() == "-").count() > 1 {
        let message = "standard input can be read only once; give - for one file";
        return Err(Failure::Usage(message.to_owned()));
    }
    Ok(())
}

pub fn read_base(path: &Path) -> Result<Base, Failure> {
    Ok(Base {
        config: parse_file(path, Config::parse)?,
        name: manifest::file_name(path).display().to_string(),
        is_from_store: false,
    })
}

pub fn parse_file<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, talos::Error>,
) -> Result<T, Failure> {
    let bytes = manifest::load_file(path)
        .map_err(|error| Failure::Refused(Diagnostic::from(error).message))?;
    let text = yaml::decode(&bytes).map_err(|error| in_file(path, &error))?;
    parse(&text).map_err(|error| in_file(path, &error))
}

pub fn in_file(path: &Path, error: &dyn std::error::Error) -> Failure {
    let name = manifest::file_name(path);
    Failure::Refused(format!("{}: {}", name.display(), with_causes(error)))
}
