//! What the tester does to a system besides talking to it, as events of a trace.

use std::sync::Arc;
use std::time::Duration;

use super::{Alphabet, ChannelId};

/// The longest pause or outage in a trace.
const LONGEST: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The system was killed and started again.
    Crash,
    /// The tester has dropped this channel's connection on purpose. It is written and judged like `Lost`.
    Cut(ChannelId),
    /// The tester had to give up on this channel's connection, and goes on with a new one.
    Lost(ChannelId),
    /// The whole system stood still for at most this long, from the time of the event on.
    Pause(Duration),
    /// One of several processes is away for at least this long, while the others serve.
    Away(Arc<Node>, Duration),
    /// It has been started again, or resumed.
    Back(Arc<Node>),
}

/// One of several processes, and how it is taken away.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub name: String,
    /// Or else it is paused.
    pub is_killed: bool,
}

impl Fault {
    /// The channel that it loses.
    pub fn channel(&self) -> Option<ChannelId> {
        if let Fault::Cut(channel) | Fault::Lost(channel) = self { Some(*channel) } else { None }
    }

    pub fn text(&self, alphabet: &Alphabet) -> String {
        let millis = |length: &Duration| length.as_micros().div_ceil(1_000);
        match self {
            Fault::Crash => "crash".to_owned(),
            Fault::Cut(channel) | Fault::Lost(channel) => format!("lost {}", alphabet.channels()[*channel]),
            Fault::Pause(length) => format!("pause for {}ms", millis(length)),
            Fault::Away(node, length) => {
                format!(
                    "{} {} for {}ms",
                    if node.is_killed { "kill" } else { "pause" },
                    node.name,
                    millis(length)
                )
            }
            Fault::Back(node) => {
                format!("{} {}", if node.is_killed { "restart" } else { "resume" }, node.name)
            }
        }
    }

    /// The inverse of [`Fault::text`] for all but `lost`. `None` if the first word names no fault.
    pub fn parse(text: &str) -> Option<Result<Fault, String>> {
        let node = |name: &str, is_killed: bool| Arc::new(Node { name: name.to_owned(), is_killed });
        let length = |text: &str| {
            let length = humantime::parse_duration(text).ok().filter(|own| *own <= LONGEST);
            length.ok_or_else(|| "expected a time of at most a day, such as 50ms".to_owned())
        };
        Some(match Vec::from_iter(text.split_whitespace().take(5))[..] {
            ["crash"] => Ok(Fault::Crash),
            ["pause", "for", time] => length(time).map(Fault::Pause),
            [verb @ ("kill" | "pause"), name, "for", time] => {
                length(time).map(|length| Fault::Away(node(name, verb == "kill"), length))
            }
            [verb @ ("restart" | "resume"), name] => Ok(Fault::Back(node(name, verb == "restart"))),
            ["crash" | "pause" | "kill" | "restart" | "resume", ..] => Err(
                "expected a fault such as `crash`, `pause for 50ms`, `kill NODE for 1s` or `restart NODE`"
                    .to_owned(),
            ),
            _ => return None,
        })
    }
}
