//! What may happen when an input and an output cross.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// The input wins, and the output never happens: classical ioco testing.
    InputEager,
    /// The output wins, and the input is lost.
    OutputEager,
    /// Either wins, and the other is lost.
    Nondeterministic,
    /// Either wins, but an input that is tried for ever gets through.
    InputFair,
    /// Both happen where the model allows it, in either order (Roelofs 2024).
    Concurrent,
    /// Nothing is lost, and any number of messages can cross, as on pipes and sockets.
    #[default]
    Queued,
}

impl Assumption {
    /// The five that have a finite arena.
    pub const GAMES: [Assumption; 5] = [
        Assumption::InputEager,
        Assumption::OutputEager,
        Assumption::Nondeterministic,
        Assumption::InputFair,
        Assumption::Concurrent,
    ];

    pub fn all() -> impl Iterator<Item = Assumption> {
        Assumption::GAMES.into_iter().chain([Assumption::Queued])
    }

    /// The assumption whose arena strategies are planned in.
    pub fn for_planning(self) -> Assumption {
        if self == Assumption::Queued { Assumption::Concurrent } else { self }
    }

    pub fn name(self) -> &'static str {
        match self {
            Assumption::InputEager => "input-eager",
            Assumption::OutputEager => "output-eager",
            Assumption::Nondeterministic => "nondeterministic",
            Assumption::InputFair => "input-fair",
            Assumption::Concurrent => "concurrent",
            Assumption::Queued => "queued",
        }
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Assumption {
    type Err = String;

    fn from_str(name: &str) -> Result<Assumption, String> {
        Assumption::all().find(|each| each.name() == name).ok_or_else(|| {
            let known: Vec<&str> = Assumption::all().map(Assumption::name).collect();
            format!("unknown assumption `{name}`; there are {}", known.join(", "))
        })
    }
}
