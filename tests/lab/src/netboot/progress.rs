//! A running account of the guests, for a person who watches the lab.

use std::collections::HashMap;
use std::time::Instant;

use super::{Guest, Lab};

pub struct Progress<'a> {
    lab: &'a Lab,
    start: Instant,
    shown: HashMap<&'static str, String>,
}

impl<'a> Progress<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        Self {
            lab,
            start: Instant::now(),
            shown: HashMap::new(),
        }
    }

    /// Prints each guest's state whenever it changes, until that of every guest is `goal`.
    pub fn follow_until(&mut self, goal: &str, state: impl Fn(&Guest) -> String) {
        let lab = self.lab;
        lab.wait(&format!("every machine is {goal}"), || {
            for guest in lab.guests() {
                let state = state(guest);
                if self.shown.get(guest.name) != Some(&state) {
                    self.tell(guest, &state);
                    self.shown.insert(guest.name, state);
                }
            }
            self.shown.values().all(|state| state == goal)
        });
    }

    pub fn tell(&self, guest: &Guest, news: &str) {
        let seconds = self.start.elapsed().as_secs();
        println!("  {seconds:>4} s  {:<8} {news}", guest.name);
    }
}
