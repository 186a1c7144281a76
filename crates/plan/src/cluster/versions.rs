//! Which steps between versions Talos and Kubernetes allow, and the order of a Kubernetes upgrade.

use ironwake_talos::{Component, Version};
use ironwake_text::list;

use super::Kubernetes;

/// What each series of Talos comes with. For 1.14, it is the last that 1.13 has.
const DEFAULT_KUBERNETES: [(u32, &str); 6] = [
    (9, "v1.32.4"),
    (10, "v1.33.6"),
    (11, "v1.34.1"),
    (12, "v1.35.4"),
    (13, "v1.36.3"),
    (14, "v1.36.3"),
];

pub fn default_kubernetes(talos: Version) -> Option<&'static str> {
    let found = DEFAULT_KUBERNETES
        .iter()
        .find(|(minor, _)| talos.series() == Version::new(1, *minor));
    found.map(|(_, tag)| *tag)
}

/// With its `v`, as images are tagged.
pub fn tag(version: &str) -> String {
    format!("v{}", version.trim_start_matches('v'))
}

pub fn check_talos_step(from: Version, to: Version) -> Result<(), String> {
    // Talos 1.9 installs over nothing older than 1.8.
    let oldest = |to: u32| to.saturating_sub(2).max(8);
    let between = |minors: Vec<u32>| list(minors.into_iter().map(|it| Version::new(1, it)));
    if from.minor < oldest(to.minor) && from.minor < to.minor {
        let through = between((from.minor + 1..to.minor).collect());
        return Err(format!(
            "Talos cannot go from {from} to {to} in one step; pass through {through}"
        ));
    }
    if from.minor > to.minor + 1 {
        let through = between((to.minor + 1..from.minor).rev().collect());
        return Err(format!(
            "Talos cannot go back from {from} to {to} in one step; pass through {through}"
        ));
    }
    Ok(())
}

pub fn check_support(talos: Version, kubernetes: &str) -> Result<(), String> {
    let (Some(range), Some(version)) = (talos.kubernetes_range(), Version::parse(kubernetes))
    else {
        return Ok(());
    };
    match range.contains(&version.series()) {
        true => Ok(()),
        false => Err(format!(
            "Talos {talos} supports Kubernetes {} to {}, and not {kubernetes}; change one of the two \
             first, and the other once that is rolled out",
            range.start(),
            range.end()
        )),
    }
}

impl Kubernetes {
    pub fn at(tag: &str) -> Self {
        Self {
            tags: Component::ALL.map(|_| tag.to_owned()),
            ..Self::default()
        }
    }

    /// The version that every component has reached.
    pub fn lowest(&self) -> &str {
        (self.tags.iter().min_by_key(|tag| Version::parse(tag))).map_or("", String::as_str)
    }

    /// An upgrade can be taken back until its last component has arrived.
    pub fn check_step(&self, target: &str) -> Result<(), String> {
        let minor = |tag: &str| Version::parse(tag).map_or(0, |it| it.minor);
        let (lowest, to) = (self.lowest(), minor(target));
        if to > minor(lowest) + 1 {
            let through = list((minor(lowest) + 1..to).map(|it| Version::new(1, it)));
            return Err(format!(
                "Kubernetes cannot go from {lowest} to {target} in one step; pass through {through}"
            ));
        }
        let is_revert =
            self.moving.is_some() && to + 1 == minor(lowest) && self.tags[4] == self.tags[0];
        match to >= minor(lowest) || is_revert {
            true => Ok(()),
            false => Err(format!(
                "Kubernetes cannot go back from {lowest} to {target}"
            )),
        }
    }

    /// Moves on towards `target`. `is_settled` says that every node is healthy, and has its config.
    pub fn step(&mut self, target: &str, is_settled: bool) {
        let series = |tag: &str| Version::parse(tag).map(Version::series);
        // No other component may get ahead of the API server.
        let moving = self
            .moving
            .filter(|it| *it == 0 || series(target) <= series(&self.tags[0]));
        if let Some(tag) = moving
            .and_then(|it| self.tags.get_mut(it))
            .filter(|it| *it != target)
        {
            // The version in motion may be what keeps a node from being healthy.
            return target.clone_into(tag);
        }
        if !is_settled {
            return;
        }
        let is_later = |tag: &String| Version::parse(tag) > Version::parse(target);
        let back = self.tags.iter().rposition(is_later);
        self.moving = back.or_else(|| self.tags.iter().position(|tag| tag != target));
        if let Some(position) = self.moving {
            target.clone_into(&mut self.tags[position]);
            self.has_old_manifests = true;
        }
    }

    /// What is being upgraded, in words.
    pub fn progress(&self) -> Option<String> {
        let moving = (self.moving).and_then(|it| Component::ALL.get(it).zip(self.tags.get(it)));
        (moving.map(|(component, tag)| format!("moving {} to {tag}", component.name()))).or(self
            .has_old_manifests
            .then(|| "applying the bootstrap manifests".to_owned()))
    }
}
