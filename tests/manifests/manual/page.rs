//! As much of Markdown as the manual uses.

use std::fs;
use std::path::{Path, PathBuf};

use ironwake_lab::repository;

pub struct Page {
    /// From the root of the repository.
    pub path: PathBuf,
    /// The lines outside code blocks, with their numbers.
    pub prose: Vec<(usize, String)>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// `FILE:LINE`.
    pub place: String,
    /// What follows the opening fence, such as `yaml Server`.
    pub info: String,
    pub text: String,
}

pub fn all() -> Vec<Page> {
    let mut paths = vec![PathBuf::from("README.md")];
    for folder in ["docs", "deploy", "ipxe"] {
        find(Path::new(folder), &mut paths);
    }
    paths.iter().map(|path| Page::read(path)).collect()
}

fn find(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(repository().join(folder)).unwrap() {
        let entry = entry.unwrap();
        let path = folder.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            find(&path, found);
        } else if path.extension().is_some_and(|ending| ending == "md") {
            found.push(path);
        }
    }
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let text = fs::read_to_string(repository().join(path)).unwrap();
        let (mut prose, mut blocks) = (Vec::new(), Vec::new());
        let mut lines = (1..).zip(text.lines());
        while let Some((number, line)) = lines.next() {
            let Some((indent, info)) = fence(line) else {
                prose.push((number, line.to_owned()));
                continue;
            };
            let inside = (lines.by_ref().map(|(_, line)| line))
                .take_while(|line| fence(line).is_none())
                .map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line)));
            blocks.push(Block {
                place: format!("{}:{number}", path.display()),
                info: info.to_owned(),
                text: inside.collect(),
            });
        }
        Self {
            path: path.to_owned(),
            prose,
            blocks,
        }
    }

    /// The names that GitHub gives to the headings.
    pub fn anchors(&self) -> Vec<String> {
        let headings = (self.prose.iter()).filter(|(_, line)| line.starts_with('#'));
        headings
            .map(|(_, line)| line.trim_start_matches('#').trim().to_lowercase())
            .map(|title| title.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), ""))
            .map(|title| title.replace(' ', "-"))
            .collect()
    }

    /// The targets of links and images within the repository, with their lines.
    pub fn links(&self) -> impl Iterator<Item = (usize, &str)> {
        let targets = self.prose.iter().flat_map(|(number, line)| {
            let tails = line.split("](").skip(1);
            tails.filter_map(|tail| Some((*number, tail.split_once(')')?.0)))
        });
        targets.filter(|(_, target)| !target.contains("://"))
    }
}

fn fence(line: &str) -> Option<(&str, &str)> {
    line.split_once("```")
        .filter(|(indent, _)| indent.trim().is_empty())
}
