//! Users' manifests.
