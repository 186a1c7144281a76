//! Limits the requests that are under way, and lowers the limit while the API server is slow.
//!
//! More requests at once get no more done by a server that is busy. They only make each take longer,
//! until those that renew the leader's Lease, and other clients', time out.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// Each request under way has a connection of its own.
const MOST: usize = 64;
const FEWEST: usize = 8;
const SLOW: Duration = Duration::from_millis(500);

pub struct Window {
    places: Semaphore,
    size: Mutex<usize>,
}

impl Default for Window {
    /// It starts small, since a burst of new connections is the hardest of all on the server.
    fn default() -> Self {
        Self {
            places: Semaphore::new(FEWEST),
            size: Mutex::new(FEWEST),
        }
    }
}

impl Window {
    pub async fn pass<T>(&self, request: impl Future<Output = T>) -> T {
        let place = self.places.acquire().await;
        let began = Instant::now();
        let answer = request.await;
        let (took, mut size) = (began.elapsed(), self.size.lock());
        match place {
            Ok(place) if took > SLOW && *size > FEWEST => {
                place.forget();
                *size -= 1;
            }
            _ if took < SLOW / 2 && *size < MOST && self.places.available_permits() == 0 => {
                self.places.add_permits(1);
                *size += 1;
            }
            _ => {}
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The longest time that the last of many requests take, if each under way adds `cost` to all.
    async fn settled(window: &Window, cost: Duration) -> Duration {
        let under_way = Cell::new(0);
        let request = || {
            window.pass(async {
                under_way.set(under_way.get() + 1);
                let time = cost * under_way.get();
                tokio::time::sleep(time).await;
                under_way.set(under_way.get() - 1);
                time
            })
        };
        let times = futures::future::join_all((0..1000).map(|_| request())).await;
        times.into_iter().skip(500).max().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn it_opens_for_a_quick_server_and_closes_for_a_slow_one() {
        let window = Window::default();
        let millis = Duration::from_millis;
        assert_eq!(settled(&window, millis(1)).await, millis(64));
        assert!(settled(&window, millis(25)).await <= SLOW);
        assert_eq!(settled(&window, millis(1000)).await, millis(8000));
        assert_eq!(settled(&window, millis(1)).await, millis(64));
    }
}
