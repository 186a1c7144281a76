//! Work that talks to Proxmox, and so runs beside the controller's pass.

use ironwake_store::election::Term;
use tokio::task::JoinHandle;

/// Ends when it is dropped, and takes no step after the leader's term.
pub struct Task<T>(JoinHandle<Option<T>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(term: Option<Term>, work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(async move {
            match term {
                Some(term) => term.confine(work).await,
                None => Some(work.await),
            }
        }))
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Nothing if it was cut short.
    pub async fn outcome(mut self) -> Option<T> {
        (&mut self.0).await.ok().flatten()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
