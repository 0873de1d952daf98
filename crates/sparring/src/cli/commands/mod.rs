//! The commands that print their results themselves.

pub mod arena;
pub mod check;
pub mod completions;
pub mod conforms;
pub mod convert;
pub mod draw;
pub mod exploration;
pub mod explore;
pub mod export;
pub mod generate;
pub mod induce;
pub mod init;
pub mod interactive;
pub mod mutate;
pub mod offline;
pub mod sequence;
pub mod simulate;
pub mod solve;
pub mod suite;
pub mod weave;

mod report {
    pub use crate::cli::console::note;
    pub use crate::text::*;
    pub fn say(text: impl std::fmt::Display) {
        let _ = crate::cli::console::print(format_args!("{text}\n"));
    }
    pub fn json(value: &serde_json::Value) {
        let _ = crate::cli::console::print_json(value);
    }
    pub fn verdict(verdict: sparring_engine::Verdict) -> String {
        let mut text = crate::report::text::Text::default();
        text.verdict(verdict, "");
        text.0.trim_end().to_owned()
    }
}
