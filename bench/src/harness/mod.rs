//! What every benchmark needs: rounds, measurements, the server, and a line of the table.

mod kube;
mod report;
mod serve;
mod usage;

use std::path::PathBuf;

pub use kube::{api_counters, api_requests};
pub use report::{Row, Target, conditions};
pub use serve::Serve;
pub use usage::{Memory, Sample, children};

pub struct Bench {
    /// `ironwake`.
    pub binary: PathBuf,
    pub rounds: usize,
    /// How many machines the larger storms have.
    pub fleet: u32,
}

impl Bench {
    /// Each contender's results. They take turns, so that other load falls on all alike.
    pub fn in_turn<T, const N: usize>(
        &self,
        mut contenders: [&mut dyn FnMut() -> T; N],
    ) -> [Vec<T>; N] {
        let mut results = [(); N].map(|()| Vec::new());
        for _ in 0..self.rounds {
            for (contender, results) in contenders.iter_mut().zip(&mut results) {
                results.push(contender());
            }
        }
        results
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
