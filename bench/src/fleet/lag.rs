//! How far status is behind the truth, when one Server of a fleet at rest changes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use ironwake_api::{Key, Kind};
use ironwake_lab::FakeMachine;
use ironwake_storm::{Identity, PATIENCE, Site};
use serde_json::json;

use super::client::Client;

const HTTP_PORT: u16 = 8081;
/// This many netboots in a row are a boot loop.
const NETBOOTS: usize = 5;

/// In seconds.
pub struct Lag {
    /// Of a Server's status, after its machine was heard from and no object changed.
    pub heard: f64,
    /// Of a Server's status after an edit, and of the class that lists every Server.
    pub server: f64,
    pub class: f64,
}

impl Lag {
    pub fn of(site: &Site) -> Self {
        let client = Client::of(site);
        let until = |start: Instant, key: &Key, holds: &dyn Fn(&str) -> bool| {
            while !holds(&client.get(key)["status"].to_string()) {
                assert!(
                    start.elapsed() < PATIENCE,
                    "the status of {key} stays as it is"
                );
                sleep(Duration::from_millis(20));
            }
            start.elapsed().as_secs_f64()
        };
        let looping = FakeMachine::new(&Identity(0).uuid(), &Identity(0).mac_text(0));
        for _ in 0..NETBOOTS {
            looping.netboot(HTTP_PORT).expect("it gets no script");
        }
        let key = Kind::Server.named(&looping.uuid);
        let heard = until(Instant::now(), &key, &|status| status.contains("BootLoop"));

        let (key, start) = (Kind::Server.named(&Identity(1).uuid()), Instant::now());
        client.patch(&key, json!({"spec": {"accepted": false}}));
        let class = Kind::ServerClass.named("workers");
        Self {
            heard,
            server: until(start, &key, &|status| status.contains("not accepted")),
            class: until(start, &class, &|status| !status.contains(&key.name)),
        }
    }

    pub fn longest(&self) -> f64 {
        self.heard.max(self.server).max(self.class)
    }
}
