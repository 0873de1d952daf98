//! What one search may know of a history, and which of its requests commute.

use sparring_model::Model;
use sparring_model::model::Cell;

use super::history::{History, Index, Rank, Request};

/// With more requests in flight, it is not worth finding those that commute.
const MOST_COMPARED: usize = 512;

/// Whether a request with `cells` bears on those with `others`.
pub fn touches(cells: &[Cell], others: &[Cell]) -> bool {
    cells.iter().any(|cell| others.iter().any(|other| cell.overlaps(other)))
}

/// What a search may know and do.
pub struct Scope<'a> {
    pub model: &'a dyn Model,
    pub history: &'a mut History,
    /// The replies from this rank on are taken as not yet seen.
    pub visible: Rank,
    /// The horizon to reach. Nodes from there on are not expanded.
    pub goal: Rank,
    /// The most nodes at one horizon.
    pub limit: usize,
}

impl Scope<'_> {
    pub fn request(&self, index: Index) -> &Request {
        &self.history.requests[index as usize]
    }

    pub fn is_blind(&self, index: Index) -> bool {
        self.request(index).rank >= self.visible
    }

    pub fn may_write(&self, index: Index) -> bool {
        let request = self.request(index);
        if self.is_blind(index) { request.blind_effect } else { request.effect }.may_write
    }

    /// Whether a node is at least as good without having taken it.
    pub fn is_spare(&self, index: Index) -> bool {
        self.is_blind(index) && self.request(index).next.is_none()
    }

    /// The first request from `head` on its channel that is not `early`, if it was sent before the reply at `horizon`.
    #[inline]
    pub fn untaken(&self, head: Index, early: &[Index], horizon: Rank) -> Option<Index> {
        let mut index = head;
        while early.binary_search(&index).is_ok() {
            index = self.request(index).next?;
        }
        (index == head || self.request(index).sent < self.history.moment(horizon)).then_some(index)
    }

    /// Those of `heads` that may have to come before the reply at `horizon`. The others commute with all of these,
    /// and so can wait.
    pub fn related(&self, heads: &[Index], horizon: Rank) -> Vec<Index> {
        let (first, moment) = (self.history.answered[horizon as usize], self.history.moment(horizon));
        let chain = |head: Index| {
            std::iter::successors(Some(head), |own| self.request(*own).next)
                .take_while(|own| self.request(*own).sent < moment)
        };
        if heads.len() == 1 || heads.iter().flat_map(|head| chain(*head)).nth(MOST_COMPARED).is_some() {
            return heads.to_vec();
        }
        let conflicts = |one: Index, other: Index| {
            let (cells, others) = (&self.request(one).cells, &self.request(other).cells);
            (self.may_write(one) || self.may_write(other)) && touches(cells, others)
        };
        // Each channel's next request that is not related yet, with its head.
        let mut rest: Vec<(Index, Index)> = heads.iter().map(|head| (*head, *head)).collect();
        let (mut members, mut related, mut next) = (vec![first], vec![first], 0);
        rest.retain_mut(|(_, own)| {
            *own != first || chain(first).nth(1).map(|second| *own = second).is_some()
        });
        while let Some(&member) = members.get(next).filter(|_| !rest.is_empty()) {
            next += 1;
            rest.retain_mut(|(head, from)| {
                let Some(last) = chain(*from).filter(|own| conflicts(member, *own)).last() else {
                    return true;
                };
                related.extend((head == from).then_some(*head));
                members.extend(chain(*from).take_while(|own| *own <= last));
                chain(last).nth(1).map(|after| *from = after).is_some()
            });
        }
        related
    }
}
