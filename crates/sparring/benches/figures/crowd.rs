//! Logs of a simulated linearizable server with many clients, for the models in `examples/clients`.

use std::io::{self, Write};

use rand::{Rng, SeedableRng};
use sparring_model::Random;

/// A wrong reply is among the replies to this many last requests.
const TAIL: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    /// With this many keys.
    Store(usize),
    Bank,
    Revisions,
}

#[derive(Clone, Copy)]
pub struct Crowd {
    pub service: Service,
    pub clients: usize,
    pub requests: usize,
    /// The share of requests whose client gives up.
    pub lost: f64,
    /// Whether one reply near the end is a stale value, or an audit that sees half a transfer.
    pub is_wrong: bool,
}

/// A value and the revision that wrote it.
type Version = (usize, usize);

#[derive(Clone, Copy)]
enum Request {
    Read { key: usize },
    Write { key: usize, old: Option<usize>, new: usize },
    Transfer { from: usize, to: usize, amount: usize },
    Audit,
}

/// No value is written twice, so one that was overwritten never comes back.
#[derive(Clone, Copy, Default)]
struct Cell {
    held: Version,
    /// Of the last write whose reply has arrived.
    acknowledged: Version,
    /// Acknowledged before the call of another write that has been acknowledged too.
    stale: Option<Version>,
}

struct Reply {
    text: String,
    /// What a successful write stored.
    stored: Option<Version>,
}

struct Call {
    request: Request,
    /// Its key at the time of the call.
    before: Cell,
    reply: Option<Reply>,
}

struct Server {
    service: Service,
    cells: Vec<Cell>,
    balances: [usize; 4],
}

impl Request {
    fn key(self) -> usize {
        match self {
            Request::Read { key } | Request::Write { key, .. } => key,
            Request::Transfer { .. } | Request::Audit => 0,
        }
    }
}

impl Server {
    fn draw(&self, new: usize, random: &mut Random) -> Request {
        let (key, kind) = (random.random_range(0..self.cells.len()), random.random_range(0..10));
        match (self.service, kind) {
            (Service::Bank, 0..3) => Request::Audit,
            (Service::Bank, _) => {
                let from = random.random_range(0..4);
                let to = (from + random.random_range(1..4)) % 4;
                Request::Transfer { from, to, amount: random.random_range(1..=20) }
            }
            (_, 0..5) => Request::Read { key },
            (Service::Store(_), 8..) => {
                Request::Write { key, old: Some(self.cells[key].acknowledged.0), new }
            }
            _ => Request::Write { key, old: None, new },
        }
    }

    fn call(&self, c: usize, request: Request) -> String {
        match (request, self.service) {
            (Request::Read { .. }, Service::Revisions) => format!("?read({c})"),
            (Request::Write { new, .. }, Service::Revisions) => format!("?write({c}, {new})"),
            (Request::Read { key }, _) => format!("?get({c}, {key})"),
            (Request::Write { key, old: None, new }, _) => format!("?put({c}, {key}, {new})"),
            (Request::Write { key, old: Some(old), new }, _) => format!("?cas({c}, {key}, {old}, {new})"),
            (Request::Transfer { from, to, amount }, _) => format!("?transfer({c}, {from}, {to}, {amount})"),
            (Request::Audit, _) => format!("?audit({c})"),
        }
    }

    fn value(&self, c: usize, (value, revision): Version) -> String {
        match self.service {
            Service::Revisions => format!("!value({c}, {value}, {revision})"),
            _ => format!("!value({c}, {value})"),
        }
    }

    fn serve(&mut self, c: usize, request: Request) -> Reply {
        let mut stored = None;
        let text = match request {
            Request::Read { key } => self.value(c, self.cells[key].held),
            Request::Write { key, old, new } => {
                let held = &mut self.cells[key].held;
                if old.is_none_or(|old| old == held.0) {
                    *held = (new, held.1 + 1);
                    stored = Some(*held);
                }
                match (old, self.service) {
                    (_, Service::Revisions) => format!("!written({c}, {})", held.1),
                    (None, _) => format!("!stored({c})"),
                    (Some(_), _) => format!("!swapped({c}, {})", stored.is_some()),
                }
            }
            Request::Transfer { from, to, amount } => {
                let is_covered = self.balances[from] >= amount;
                if is_covered {
                    self.balances[from] -= amount;
                    self.balances[to] += amount;
                }
                format!("!moved({c}, {is_covered})")
            }
            Request::Audit => format!("!balances({c}, {:?})", self.balances),
        };
        Reply { text, stored }
    }

    /// A reply that no order of the requests explains.
    fn lie(&self, c: usize, call: &Call) -> Option<String> {
        match call.request {
            Request::Read { .. } => call.before.stale.map(|version| self.value(c, version)),
            Request::Audit => {
                let mut torn = self.balances;
                *torn.iter_mut().max()? -= 5;
                Some(format!("!balances({c}, {torn:?})"))
            }
            _ => None,
        }
    }
}

impl Crowd {
    pub fn model(&self) -> &'static str {
        match self.service {
            Service::Store(_) => "store",
            Service::Bank => "bank",
            Service::Revisions => "revisions",
        }
    }

    /// Each client has at most one request unanswered, which takes effect at a random moment before its reply.
    /// A lost one may also do so later, or never.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let random = &mut Random::seed_from_u64(1);
        let keys = if let Service::Store(keys) = self.service { keys } else { 1 };
        let mut server =
            Server { service: self.service, cells: vec![Cell::default(); keys], balances: [100; 4] };
        let mut calls: Vec<Option<Call>> = (0..self.clients).map(|_| None).collect();
        let (mut sent, mut ended, mut has_lied, mut late) = (0, 0, false, None);
        while ended < self.requests {
            let c = random.random_range(0..self.clients);
            if let Some(request) = late.take_if(|_| random.random_bool(0.02)) {
                server.serve(c, request);
            }
            let line = match calls[c].take() {
                None if sent == self.requests => continue,
                None => {
                    sent += 1;
                    let request = server.draw(sent, random);
                    calls[c] = Some(Call { request, before: server.cells[request.key()], reply: None });
                    server.call(c, request)
                }
                // A busy client moves ten times more slowly than an idle one, so nearly all are busy.
                Some(call) if random.random_bool(0.9) => {
                    calls[c] = Some(call);
                    continue;
                }
                Some(call) if random.random_bool(self.lost / 2.0) => {
                    ended += 1;
                    if call.reply.is_none() && random.random_bool(0.5) {
                        late = Some(call.request);
                    }
                    format!("lost {c}")
                }
                Some(call @ Call { reply: None, .. }) => {
                    calls[c] = Some(Call { reply: Some(server.serve(c, call.request)), ..call });
                    continue;
                }
                Some(ref call @ Call { reply: Some(ref reply), .. }) => {
                    ended += 1;
                    if let Some(version) = reply.stored {
                        let cell = &mut server.cells[call.request.key()];
                        (cell.acknowledged, cell.stale) = (version, Some(call.before.acknowledged));
                    }
                    let is_due = self.is_wrong && !has_lied && ended + TAIL > self.requests;
                    let lie = is_due.then(|| server.lie(c, call)).flatten();
                    lie.inspect(|_| has_lied = true).unwrap_or_else(|| reply.text.clone())
                }
            };
            writeln!(out, "{line}")?;
        }
        Ok(())
    }
}
