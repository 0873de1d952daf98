//! Reads the start of a stream as each of its frames, side by side, so that no byte is read twice by one.

use crate::action::frame::{Ending, Frame, Progress, Reader};
use crate::action::{Action, ActionId, Alphabet, ChannelId, Direction, Signature, Wire};

/// One way to read the first message.
pub(super) struct Claim {
    /// How many bytes at its start are constants. The greater is the more specific.
    pub lead: usize,
    /// `None` while it waits for more.
    pub length: Option<usize>,
    pub actions: Vec<Action>,
}

struct Candidate<'a> {
    id: ActionId,
    signature: &'a Signature,
    frame: &'a Frame,
    /// Made when a message first begins like this frame.
    reader: Option<Box<dyn Reader + 'a>>,
    progress: Progress,
}

pub(super) struct Frames<'a> {
    channel: Option<ChannelId>,
    candidates: Vec<Candidate<'a>>,
}

/// The frames of one stream.
pub(super) fn of(
    alphabet: &Alphabet,
    direction: Direction,
    channel: Option<ChannelId>,
) -> impl Iterator<Item = (ActionId, &Signature, &Frame)> {
    alphabet.directed(direction).filter_map(move |(id, signature)| match &signature.wire {
        Wire::Frame(frame) if channel.is_none_or(|own| signature.uses(own)) => {
            Some((id, signature, &**frame))
        }
        _ => None,
    })
}

impl<'a> Frames<'a> {
    pub fn new(alphabet: &'a Alphabet, direction: Direction, channel: Option<ChannelId>) -> Frames<'a> {
        let candidate = |(id, signature, frame)| Candidate {
            id,
            signature,
            frame,
            reader: None,
            progress: Progress::Waits,
        };
        Frames { channel, candidates: of(alphabet, direction, channel).map(candidate).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    /// Forgets the message at hand.
    pub fn restart(&mut self) {
        for own in &mut self.candidates {
            if std::mem::replace(&mut own.progress, Progress::Waits) == Progress::Waits {
                own.reader.iter_mut().for_each(|reader| reader.restart());
            }
        }
    }

    /// The best way to read the first message as a frame. `bytes` begin with those of the call before.
    pub fn claim(&mut self, bytes: &[u8], ending: Ending) -> Option<Claim> {
        let mut best: Option<(usize, usize)> = None;
        for own in &mut self.candidates {
            let opening = &own.frame.opening;
            if own.progress == Progress::Waits {
                own.progress = if bytes.iter().zip(opening).all(|(one, other)| one == other) {
                    let start = || own.frame.codec.reader(own.signature.implied(self.channel));
                    own.reader.get_or_insert_with(start).read(bytes, ending)
                } else {
                    own.reader.iter_mut().for_each(|reader| reader.restart());
                    Progress::Departs
                };
            }
            let length = match own.progress {
                Progress::Waits => usize::MAX,
                // On a stream, a frame of no bytes would be read for ever.
                Progress::Whole(length, _) if length > 0 || ending == Ending::Datagram => length,
                _ => continue,
            };
            best = best.max(Some((own.lead(), length)));
        }
        let (lead, length) = best?;
        let mut whole = Vec::new();
        for own in &self.candidates {
            match &own.progress {
                Progress::Whole(own_length, ways) if *own_length == length => {
                    whole.extend(ways.iter().map(|args| (own.lead(), Action::new(own.id, args))));
                }
                _ => {}
            }
        }
        whole.sort_by_key(|(lead, _)| std::cmp::Reverse(*lead));
        let actions = whole.into_iter().map(|(_, action)| action).collect();
        Some(Claim { lead, length: (length != usize::MAX).then_some(length), actions })
    }

    /// Whether some frame says that it is longer than a message may be.
    pub fn is_huge(&self) -> bool {
        self.candidates.iter().any(|own| own.progress == Progress::Huge)
    }

    /// Why some frame could not be read to its end.
    pub fn limit(&self) -> Option<String> {
        self.candidates.iter().find_map(|own| match &own.progress {
            Progress::PastLimit(cause) => {
                Some(format!("a message that begins like `{}` {cause}", own.signature.name))
            }
            _ => None,
        })
    }
}

impl Candidate<'_> {
    fn lead(&self) -> usize {
        self.reader.as_ref().map_or(0, |reader| reader.lead())
    }
}
