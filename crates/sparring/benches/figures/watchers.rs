//! Logs of a simulated server with pushes, for `examples/clients/watch.spar`.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Write};

use rand::{Rng, SeedableRng};
use sparring_model::Random;

#[derive(Clone, Copy)]
pub struct Watchers {
    pub keys: usize,
    pub clients: usize,
    pub requests: usize,
    /// Whether the first push of the last 100 requests has a value that nobody wrote. The first of those
    /// writes a key that is watched, so that there is one.
    pub is_wrong: bool,
}

#[derive(Clone, Default)]
struct Client {
    /// Its name, key and number.
    unread: Option<(&'static str, usize, usize)>,
    /// Each with whether it is the reply.
    flying: VecDeque<(String, bool)>,
    is_busy: bool,
}

impl Watchers {
    /// Each client has at most one request unanswered, and its outputs arrive at random moments, in their order.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (random, mut clients) = (&mut Random::seed_from_u64(1), vec![Client::default(); self.clients]);
        let (mut cells, mut watching) = (vec![0; self.keys], vec![BTreeSet::<usize>::new(); self.keys]);
        let (mut sent, mut must_lie) = (0, self.is_wrong);
        while sent < self.requests || clients.iter().any(|own| own.is_busy || !own.flying.is_empty()) {
            let c = random.random_range(0..self.clients);
            if let Some((line, is_reply)) =
                random.random_bool(0.8).then(|| clients[c].flying.pop_front()).flatten()
            {
                clients[c].is_busy &= !is_reply;
                writeln!(out, "{line}")?;
            } else if let Some((name, key, new)) = clients[c].unread.take() {
                let mut reply = format!("!ok({c})");
                match name {
                    "get" => reply = format!("!value({c}, {})", cells[key]),
                    "watch" => _ = watching[key].insert(c),
                    "unwatch" => _ = watching[key].remove(&c),
                    _ => {
                        cells[key] = new;
                        for other in &watching[key] {
                            let lies = sent + 100 > self.requests && std::mem::take(&mut must_lie);
                            let told = if lies { self.requests + 1 } else { new };
                            clients[*other]
                                .flying
                                .push_back((format!("!changed({other}, {key}, {told})"), false));
                        }
                    }
                }
                clients[c].flying.push_back((reply, true));
            } else if !clients[c].is_busy && sent < self.requests {
                let is_due = must_lie && sent + 100 == self.requests;
                let watched = is_due.then(|| watching.iter().position(|own| !own.is_empty())).flatten();
                let name = match random.random_range(0..100) {
                    _ if watched.is_some() => "put",
                    0..50 => "get",
                    50..90 => "put",
                    90 => "watch",
                    _ => "unwatch",
                };
                let key = watched.unwrap_or_else(|| random.random_range(0..self.keys));
                sent += 1;
                (clients[c].unread, clients[c].is_busy) = (Some((name, key, sent)), true);
                let value = if name == "put" { format!(", {sent}") } else { String::new() };
                writeln!(out, "?{name}({c}, {key}{value})")?;
            }
        }
        if must_lie {
            return Err(io::Error::other("the log has no push to lie in"));
        }
        writeln!(out, "delta")
    }
}
