//! Identifiers for the names in a graph.

use rustc_hash::FxHashMap;

const RESERVED: [&str; 13] =
    ["_", "tau", "quiet", "delta", "then", "if", "else", "for", "in", "not", "let", "true", "false"];

/// Hands out identifiers, each once.
#[derive(Default)]
pub struct Names(FxHashMap<String, usize>);

impl Names {
    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.replace(|c: char| !c.is_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            name.insert(0, '_');
        }
        if RESERVED.contains(&name.as_str()) {
            name.push('_');
        }
        loop {
            let uses = self.0.entry(name.clone()).or_default();
            *uses += 1;
            if *uses == 1 {
                return name;
            }
            name = format!("{name}_{uses}");
        }
    }
}
