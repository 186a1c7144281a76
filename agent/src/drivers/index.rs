//! What depmod's files say: which modules serve a device, and what must be loaded before them.

use std::collections::{HashMap, HashSet};

/// Modules that the kernel would fetch by running modprobe, which the initramfs does not have.
const COMPANIONS: &[(&str, &str)] = &[("mlx4_core", "mlx4_en")];

#[derive(Default)]
pub struct Index {
    modules: HashMap<String, Module>,
    /// Patterns and their modules, in depmod's order, which puts generic drivers last.
    aliases: Vec<(String, String)>,
}

#[derive(Default)]
struct Module {
    path: String,
    /// Names or aliases.
    before: Vec<String>,
    after: Vec<String>,
}

/// A module's name, from its path or from a spelling with hyphens.
pub fn module_name(path: &str) -> String {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.trim_end_matches(".ko").replace('-', "_")
}

impl Index {
    /// Takes `modules.dep`, `modules.alias` and `modules.softdep`.
    pub fn parse(dep: &str, alias: &str, softdep: &str) -> Self {
        let mut index = Self::default();
        for (path, needs) in dep.lines().filter_map(|line| line.split_once(':')) {
            let module = Module {
                path: path.to_owned(),
                before: needs.split_whitespace().rev().map(module_name).collect(),
                after: Vec::new(),
            };
            index.modules.insert(module_name(path), module);
        }
        for line in alias.lines().filter_map(|line| line.strip_prefix("alias ")) {
            if let Some((pattern, name)) = line.rsplit_once(' ') {
                index.aliases.push((pattern.to_owned(), module_name(name)));
            }
        }
        for line in softdep.lines() {
            index.add_soft_dependencies(line);
        }
        for (name, companion) in COMPANIONS {
            index.add_soft_dependencies(&format!("softdep {name} post: {companion}"));
        }
        index
    }

    fn add_soft_dependencies(&mut self, line: &str) {
        let mut words = line.split_whitespace();
        let (Some("softdep"), Some(name)) = (words.next(), words.next()) else {
            return;
        };
        let Some(module) = self.modules.get_mut(&module_name(name)) else {
            return;
        };
        let mut list = &mut module.before;
        for word in words {
            match word {
                "pre:" => list = &mut module.before,
                "post:" => list = &mut module.after,
                name => list.push(name.to_owned()),
            }
        }
    }

    /// The paths of the modules for a name or a modalias, in the order in which to load them.
    /// Modules in `skip` are left out, and those returned are added to it.
    pub fn plan(&self, wanted: &str, skip: &mut HashSet<String>) -> Vec<&str> {
        let mut paths = Vec::new();
        for name in self.resolve(wanted) {
            let Some(module) = self.modules.get(&name) else {
                continue;
            };
            if skip.insert(name) {
                paths.extend(module.before.iter().flat_map(|name| self.plan(name, skip)));
                paths.push(&*module.path);
                paths.extend(module.after.iter().flat_map(|name| self.plan(name, skip)));
            }
        }
        paths
    }

    fn resolve(&self, wanted: &str) -> Vec<String> {
        let name = wanted.replace('-', "_");
        if self.modules.contains_key(&name) {
            return vec![name];
        }
        let aliases = self.aliases.iter();
        aliases
            .filter(|(pattern, _)| matches(pattern.as_bytes(), wanted.as_bytes()))
            .map(|(_, name)| name.clone())
            .collect()
    }
}

/// Shell patterns, as far as module aliases use them: `*`, `?` and `[0-9A]`.
fn matches(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|skip| matches(rest, &text[skip..])),
        (_, []) => false,
        ([b'[', rest @ ..], [byte, text @ ..]) => rest
            .iter()
            .position(|&end| end == b']')
            .is_some_and(|end| in_set(&rest[..end], *byte) && matches(&rest[end + 1..], text)),
        ([wanted, rest @ ..], [byte, text @ ..]) => {
            (*wanted == b'?' || wanted == byte) && matches(rest, text)
        }
    }
}

fn in_set(set: &[u8], byte: u8) -> bool {
    match set {
        [] => false,
        [low, b'-', high, rest @ ..] => (*low..=*high).contains(&byte) || in_set(rest, byte),
        [member, rest @ ..] => *member == byte || in_set(rest, byte),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> Index {
        Index::parse(
            "k/sd_mod.ko: k/crc-t10dif.ko k/scsi_mod.ko\nk/scsi_mod.ko:\nk/crc-t10dif.ko:\n\
             k/crct10dif_generic.ko:\nk/mlx4_core.ko:\nk/mlx4_en.ko: k/mlx4_core.ko\n",
            "# comment\nalias scsi:t-0x00* sd_mod\nalias crct10dif crct10dif_generic\n\
             alias pci:v000015B3d* mlx4_core\nalias pci:v000015B3d* absent\n",
            "softdep crc_t10dif pre: crct10dif\nsoftdep absent pre: sd_mod\n",
        )
    }

    #[test]
    fn hard_and_soft_dependencies_load_first_and_once() {
        let (index, mut loaded) = (index(), HashSet::new());
        assert_eq!(
            index.plan("scsi:t-0x00", &mut loaded),
            [
                "k/scsi_mod.ko",
                "k/crct10dif_generic.ko",
                "k/crc-t10dif.ko",
                "k/sd_mod.ko"
            ]
        );
        assert!(index.plan("sd-mod", &mut loaded).is_empty());
    }

    #[test]
    fn a_connectx3_gets_its_ethernet_half() {
        assert_eq!(
            index().plan("pci:v000015B3d00001003", &mut HashSet::new()),
            ["k/mlx4_core.ko", "k/mlx4_en.ko"]
        );
    }

    #[test]
    fn patterns() {
        for (pattern, text, expected) in [
            ("pci:v*d*bc01sc08i02*", "pci:v1B36d0010bc01sc08i02", true),
            ("pci:v*d*bc01sc08i02*", "pci:v1B36d0010bc01sc06i01", false),
            ("usb:d0[0-2A]?", "usb:d01F", true),
            ("usb:d0[0-2A]?", "usb:d0AF", true),
            ("usb:d0[0-2A]?", "usb:d03F", false),
            ("usb:[0", "usb:0", false),
            ("virtio", "virtio:d1", false),
        ] {
            let found = matches(pattern.as_bytes(), text.as_bytes());
            assert_eq!(found, expected, "{pattern} on {text}");
        }
    }
}
