//! The report from within `serve`, for the dashboard.

use std::sync::Arc;

use super::Report;
use crate::cli::Failure;
use crate::cli::render::sources::Sources;
use crate::cli::render::subject::Subject;
use crate::site::Site;

impl Report {
    /// It may go through the whole fleet without yielding.
    pub async fn within(site: &Arc<Site>, server: &str) -> Result<Self, String> {
        let sources = Sources::of_site(site);
        match Subject::find(&sources, server, None).await {
            Ok(subject) => Ok(Self::new(&subject, site.now())),
            Err(Failure::Refused(why) | Failure::Usage(why)) => Err(why),
        }
    }
}
