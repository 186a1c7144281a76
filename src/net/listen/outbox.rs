//! Datagrams that wait to be sent, laid out so that few system calls send them all.

use std::ops::Range;

use super::route::Route;

#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    runs: Vec<(Route, Range<usize>, usize)>,
}

/// Datagrams for one route, end to end. All have one size, but for a shorter last one.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub route: Route,
    pub bytes: &'a [u8],
    pub size: usize,
}

impl<'a> Run<'a> {
    pub fn datagrams(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.bytes.chunks(self.size)
    }
}

impl Outbox {
    /// Adds one datagram. An empty one is left out.
    pub fn push(&mut self, route: Route, head: &[u8], body: &[u8]) {
        let (start, length) = (self.bytes.len(), head.len() + body.len());
        self.bytes.extend_from_slice(head);
        self.bytes.extend_from_slice(body);
        match self.runs.last_mut() {
            _ if length == 0 => {}
            Some((last, run, size))
                if *last == route && length <= *size && run.len() % *size == 0 =>
            {
                run.end += length;
            }
            _ => self.runs.push((route, start..start + length, length)),
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        self.runs.iter().map(|(route, run, size)| Run {
            route: *route,
            bytes: &self.bytes[run.clone()],
            size: *size,
        })
    }

    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.runs.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_another_peer_and_at_a_change_of_size() {
        let mut outbox = Outbox::default();
        for (port, text) in [
            (1, "aa"),
            (1, "bb"),
            (1, "c"),
            (1, "d"),
            (1, "ee"),
            (2, "ff"),
        ] {
            let route = Route {
                peer: ([192, 0, 2, 1], port).into(),
                local: [192, 0, 2, 2].into(),
            };
            outbox.push(route, &[], text.as_bytes());
        }
        let runs = outbox
            .runs()
            .map(|run| (str::from_utf8(run.bytes).unwrap(), run.size));
        assert_eq!(
            Vec::from_iter(runs),
            [("aabbc", 2), ("d", 1), ("ee", 2), ("ff", 2)]
        );
    }
}
