//! One page of a long list.

use maud::{Markup, html};

use crate::ui::parts::number;

const SIZE: usize = 50;

pub struct Paged<'a, T> {
    pub items: &'a [T],
    /// From 1.
    page: usize,
    total: usize,
}

impl<'a, T> Paged<'a, T> {
    /// A page that does not exist gives the nearest that does.
    pub fn of(all: &'a [T], wanted: &str) -> Self {
        let last = all.len().div_ceil(SIZE).max(1);
        let page = wanted.parse().unwrap_or(1_usize).clamp(1, last);
        Self {
            items: all.chunks(SIZE).nth(page - 1).unwrap_or_default(),
            page,
            total: all.len(),
        }
    }

    pub fn footer(&self, link: impl Fn(usize) -> String) -> Markup {
        let before = (self.page - 1) * SIZE;
        let end = before + self.items.len();
        let previous = (before > 0).then(|| link(self.page - 1));
        let next = (end < self.total).then(|| link(self.page + 1));
        html! {
            @if self.total > SIZE {
                nav.pager id="pager" aria-label="Pages" {
                    span.muted { (number(before + 1)) "–" (number(end)) " of " (number(self.total)) }
                    a.button rel="prev" href=[previous] { "Previous" }
                    a.button rel="next" href=[next] { "Next" }
                }
            }
        }
    }
}
