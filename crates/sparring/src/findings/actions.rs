//! How often each input and output came, so that a starved one is plain to see.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sparring_model::diagnostic::clip;
use sparring_model::{Alphabet, Direction};

/// Of more, a summary shows the commonest and the rarest.
const SHOWN: usize = 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActionCounts {
    pub inputs: IndexMap<String, u64>,
    pub outputs: IndexMap<String, u64>,
}

impl ActionCounts {
    /// `counts` is by action.
    pub fn new(alphabet: &Alphabet, counts: &[u64]) -> ActionCounts {
        let [inputs, outputs] = [Direction::Input, Direction::Output].map(|direction| {
            alphabet.directed(direction).map(|(id, own)| (own.name.clone(), counts[id.0 as usize])).collect()
        });
        ActionCounts { inputs, outputs }
    }

    pub fn add(&mut self, other: &ActionCounts) {
        for (own, other) in [(&mut self.inputs, &other.inputs), (&mut self.outputs, &other.outputs)] {
            for (name, count) in other {
                let sum = own.entry(name.clone()).or_default();
                *sum = sum.saturating_add(*count);
            }
        }
    }

    /// One for each direction that has actions: its name, and the counts from the highest down.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let row = |counts: &IndexMap<String, u64>| {
            let mut sorted: Vec<_> = counts.iter().collect();
            sorted.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
            let mut parts: Vec<String> = sorted
                .iter()
                .map(|(name, count)| {
                    format!("{} {count}", sparring_model::wire::escape_controls(&clip(name, 40)))
                })
                .collect();
            if parts.len() > SHOWN + 1 {
                let middle = SHOWN / 3..parts.len() - 2 * SHOWN / 3;
                let unseen = sorted[middle.clone()].iter().filter(|(_, count)| **count == 0).count();
                let unseen = if unseen > 0 { format!(", {unseen} of them with 0") } else { String::new() };
                parts.splice(middle.clone(), [format!("({} more{unseen})", middle.len())]);
            }
            parts.join(", ")
        };
        let rows = [("inputs", &self.inputs), ("outputs", &self.outputs)];
        rows.into_iter().filter(|(_, own)| !own.is_empty()).map(|(name, own)| (name, row(own))).collect()
    }
}
