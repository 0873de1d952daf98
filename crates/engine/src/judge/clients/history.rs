//! The requests of one group that are not settled yet.

use std::sync::Arc;

use smallvec::SmallVec;
use sparring_model::model::{Cell, Effect};
use sparring_model::{Action, TransitionId};

/// The number of an event in its run, from 0.
pub type Moment = u64;
/// An index into [`History::requests`].
pub type Index = u32;
/// An index into [`History::answered`], or [`UNANSWERED`].
pub type Rank = u32;

pub const UNANSWERED: Rank = Rank::MAX;

#[derive(Clone)]
pub enum Reply {
    Pending,
    Given(Moment, Arc<[Action]>),
    /// It may take effect at any later time, or never.
    Lost,
}

#[derive(Clone)]
pub struct Request {
    pub input: Action,
    pub sent: Moment,
    pub reply: Reply,
    pub rank: Rank,
    pub cells: SmallVec<[Cell; 1]>,
    /// With its reply, once that is known, and with any.
    pub effect: Effect,
    pub blind_effect: Effect,
    /// The request before it on its channel, if that was unanswered as it was sent; and the reverse.
    pub previous: Option<Index>,
    pub next: Option<Index>,
    /// The transitions with which its reply has fitted, if `effect` names none.
    pub taken: SmallVec<[TransitionId; 2]>,
}

#[derive(Clone, Default)]
pub struct History {
    /// In the order in which they were sent.
    pub requests: Vec<Request>,
    /// In the order of their replies.
    pub answered: Vec<Index>,
    /// No request before this one is pending.
    first_pending: usize,
}

impl History {
    /// Adds a request that is pending. `previous` is the one before it on its channel, if that is unanswered.
    pub fn push(
        &mut self,
        input: &Action,
        sent: Moment,
        cells: Vec<Cell>,
        effect: Effect,
        previous: Option<Index>,
    ) -> &mut Request {
        let index = self.requests.len();
        previous
            .into_iter()
            .for_each(|previous| self.requests[previous as usize].next = Some(index as Index));
        self.requests.push(Request {
            input: input.clone(),
            sent,
            reply: Reply::Pending,
            rank: UNANSWERED,
            cells: cells.into(),
            effect,
            blind_effect: effect,
            previous,
            next: None,
            taken: SmallVec::new(),
        });
        &mut self.requests[index]
    }

    pub fn index_of(&self, sent: Moment) -> Index {
        self.requests.partition_point(|own| own.sent < sent) as Index
    }

    pub fn at(&self, rank: Rank) -> &Request {
        &self.requests[self.answered[rank as usize] as usize]
    }

    /// When the reply of this rank came.
    pub fn moment(&self, rank: Rank) -> Moment {
        if let Reply::Given(moment, _) = self.at(rank).reply { moment } else { Moment::MAX }
    }

    /// How many replies came before `moment`.
    pub fn replies_before(&self, moment: Moment) -> Rank {
        let is_before = |index: &Index| matches!(self.requests[*index as usize].reply, Reply::Given(at, _) if at < moment);
        self.answered.partition_point(is_before) as Rank
    }

    pub fn len(&self) -> Rank {
        self.answered.len() as Rank
    }

    /// How many replies came before any request that is still pending was sent. No later event bears on those.
    pub fn decidable(&mut self) -> Rank {
        let is_over = |own: &&Request| !matches!(own.reply, Reply::Pending);
        self.first_pending += self.requests[self.first_pending..].iter().take_while(is_over).count();
        self.requests.get(self.first_pending).map_or(self.len(), |first| self.replies_before(first.sent))
    }

    /// Those of `parts` together, without the first `settled` replies of each. Also gives each part's new indices.
    pub fn join(parts: Vec<(History, Rank)>) -> (History, Vec<Vec<Option<Index>>>) {
        let mut moved: Vec<Vec<Option<Index>>> =
            parts.iter().map(|(own, _)| vec![None; own.requests.len()]).collect();
        let mut all = Vec::new();
        for (part, (history, settled)) in parts.into_iter().enumerate() {
            // A lost request that changes nothing has no bearing on any reply.
            let matters = |own: &Request| match own.reply {
                Reply::Lost => own.blind_effect.may_write || own.next.is_some(),
                _ => own.rank >= settled,
            };
            all.extend(
                history
                    .requests
                    .into_iter()
                    .enumerate()
                    .filter(|(_, own)| matters(own))
                    .map(|own| (part, own)),
            );
        }
        all.sort_by_key(|(_, (_, own))| own.sent);
        all.iter().zip(0..).for_each(|((part, (old, _)), new)| moved[*part][*old] = Some(new));
        let relink = |(part, (_, own)): (usize, (usize, Request))| {
            let [previous, next] = [own.previous, own.next].map(|link| moved[part][link? as usize]);
            Request { previous, next, ..own }
        };
        let mut history = History { requests: all.into_iter().map(relink).collect(), ..History::default() };
        history.rank();
        (history, moved)
    }

    /// Works out the order of the replies from the requests.
    pub fn rank(&mut self) {
        let given = |(own, index): (&Request, Index)| {
            if let Reply::Given(at, _) = own.reply { Some((at, index)) } else { None }
        };
        let mut answered: Vec<(Moment, Index)> = self.requests.iter().zip(0..).filter_map(given).collect();
        answered.sort_unstable();
        answered.iter().zip(0..).for_each(|((_, index), rank)| self.requests[*index as usize].rank = rank);
        self.answered = answered.into_iter().map(|(_, index)| index).collect();
    }
}
