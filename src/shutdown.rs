//! How the parts of `serve` learn that it is stopping.

use tokio::sync::watch;

/// A part that holds one takes no new work once it fires, and returns when it has finished the rest.
/// The default never fires.
#[derive(Clone, Default)]
pub struct Stopping(watch::Sender<bool>);

impl Stopping {
    pub fn request(&self) {
        self.0.send_replace(true);
    }

    pub fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn requested(&self) {
        drop(self.0.subscribe().wait_for(|is_set| *is_set).await);
    }
}
