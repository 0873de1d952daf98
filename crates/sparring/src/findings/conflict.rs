//! The few requests among many clients' that cannot be ordered.

use serde::{Deserialize, Serialize};
use sparring_engine::Judge;
use sparring_engine::judge::{Basis, Exchange, conflict};
use sparring_model::log::Entry;
use sparring_model::{Error, Event};

#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    /// Whether they cannot be ordered by themselves. If not, they cannot from an earlier state in which the wrong reply fits,
    /// or else they are the writers that were in flight with it.
    pub stands_alone: bool,
    pub from: Option<String>,
    /// Whether they are only the last on the same data. A wrong output that answers none then has an empty `input`.
    #[serde(default)]
    pub nearby: bool,
    pub requests: Vec<Request>,
    /// Their entries, as a log.
    pub log: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub channel: String,
    pub input: String,
    /// `None` if it was lost, or had not come.
    pub output: Option<String>,
    /// The lines of the log, or the numbers of the events.
    pub sent: usize,
    pub ended: Option<usize>,
    pub wrong: bool,
}

impl Conflict {
    /// `log` is a run in which `judge` has found the entry at `wrong` to be the first wrong one, and `lines` numbers it.
    pub fn of(
        judge: &Judge,
        log: &[Entry],
        lines: &[usize],
        wrong: usize,
    ) -> Result<Option<Conflict>, Error> {
        let Some(found) = conflict(judge.model(), log, wrong, judge.limit())? else { return Ok(None) };
        let alphabet = judge.model().alphabet();
        let event = |at: usize| if let Entry::Event(event) = &log[at] { Some(event) } else { None };
        let channel =
            |at: usize| event(at).and_then(Event::action).map_or(0, |(_, own)| alphabet.channel(own));
        let text = |at: usize| match &log[at] {
            Entry::Lost(channel) => format!("lost {}", alphabet.channels()[*channel]),
            _ => event(at).map(|own| alphabet.event_text(own)).unwrap_or_default(),
        };
        let request = |&Exchange { sent, ended }: &Exchange| Request {
            channel: alphabet.channels()[channel(sent)].clone(),
            input: if ended == Some(sent) { String::new() } else { text(sent) },
            output: ended.filter(|end| event(*end).is_some()).map(text),
            sent: lines[sent],
            ended: ended.map(|end| lines[end]),
            wrong: ended == Some(wrong),
        };
        let mut places: Vec<usize> =
            found.exchanges.iter().flat_map(|own| own.ended.into_iter().chain([own.sent])).collect();
        places.sort_unstable();
        places.dedup();
        let requests = found.exchanges.iter().map(request).collect();
        Ok(Some(Conflict {
            stands_alone: found.basis == Basis::Alone,
            nearby: found.basis == Basis::Nearby,
            from: if let Basis::From(state) = &found.basis {
                Some(judge.model().explain().describe(state))
            } else {
                None
            },
            requests,
            log: places.into_iter().map(text).collect(),
        }))
    }

    pub fn title(&self) -> String {
        match (self.stands_alone, self.requests.len(), &self.from) {
            (true, 1, _) => "no order of the other requests gives this reply".to_owned(),
            (true, count, _) => format!("these {count} requests cannot be ordered"),
            (.., Some(state)) => {
                format!("the reply fits an earlier state, but not these requests from there: {state}")
            }
            _ if self.nearby => "the last requests on the same data".to_owned(),
            (false, ..) => "these requests may have written the same data meanwhile".to_owned(),
        }
    }

    /// Each request with the columns from which to which it was in flight, and how many columns there are. A column is
    /// a moment at which one of them was sent or answered.
    pub fn spans(&self) -> (Vec<(&Request, usize, usize)>, usize) {
        let answered = |own: &Request| own.ended.filter(|_| own.output.is_some());
        let mut moments: Vec<usize> =
            self.requests.iter().flat_map(|own| answered(own).into_iter().chain([own.sent])).collect();
        moments.sort_unstable();
        let column = |moment: usize| moments.partition_point(|own| *own < moment);
        let spans = self.requests.iter().map(|own| {
            // An output that answers no request has both of its own columns.
            let to = answered(own).map_or(moments.len(), |end| column(end) + usize::from(end == own.sent));
            (own, column(own.sent), to)
        });
        (spans.collect(), moments.len() + 1)
    }
}
