//! The stylesheet, the script and the icon, which are part of the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};

pub const FOLDER: &str = "/assets/";

const FILES: [(&str, &str, &str); 3] = [
    (
        "style.css",
        "text/css; charset=utf-8",
        include_str!("style.css"),
    ),
    (
        "live.js",
        "text/javascript; charset=utf-8",
        include_str!("live.js"),
    ),
    ("icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

/// It changes with the files, so a browser may keep them.
pub fn url(name: &str) -> String {
    static VERSION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        FILES.hash(&mut hasher);
        hasher.finish()
    });
    format!("{FOLDER}{name}?v={:x}", *VERSION)
}

pub fn find(wanted: &str) -> Option<Response> {
    let (_, kind, text) = FILES.into_iter().find(|(name, ..)| *name == wanted)?;
    Some(
        (
            [(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=86400")],
            text,
        )
            .into_response(),
    )
}
