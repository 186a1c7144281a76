//! The base configs of `--base`, and which of them a claim gets.

use ironwake_api::Key;

use super::sources::Base;

#[derive(Default)]
pub struct GivenBases {
    /// By the claim's name, or its namespace and name.
    pub named: Vec<(String, Base)>,
    pub general: Vec<Base>,
}

impl GivenBases {
    pub fn is_named(name: &str, claim: &Key) -> bool {
        name == claim.name || name == claim.path()
    }

    /// The one that is named for the claim, or else one of its role. A claim of unknown role gets a
    /// worker's if there is one.
    pub fn fitting(&self, claim: Option<&Key>, is_control_plane: Option<bool>) -> Option<&Base> {
        let named =
            (self.named.iter()).find(|(name, _)| claim.is_some_and(|it| Self::is_named(name, it)));
        let of_role = (self.general.iter())
            .find(|it| it.config.is_control_plane() == is_control_plane.unwrap_or(false));
        (named.map(|it| &it.1).or(of_role))
            .or(self.general.first().filter(|_| is_control_plane.is_none()))
    }

    /// For the only claim in question, which gets a base of another role rather than none.
    pub fn for_only(&self, claim: Option<&Key>, is_control_plane: Option<bool>) -> Option<&Base> {
        self.fitting(claim, is_control_plane)
            .or(self.general.first())
    }
}

/// What a claim's `vip`, or else its own base config, says of its role.
pub fn is_control_plane(vip: &str, own: Option<&Base>) -> Option<bool> {
    (!vip.is_empty())
        .then_some(true)
        .or(own.map(|it| it.config.is_control_plane()))
}
