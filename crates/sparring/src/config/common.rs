//! The options that all commands take.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sparring_engine::Assumption;

/// How a model is loaded and judged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "Common options"))]
#[non_exhaustive]
pub struct CommonOptions {
    /// Fix all random choices [default: a new seed each time]
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "N"))]
    pub seed: Option<u64>,
    /// Bind a parameter of the model
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "NAME=VALUE", value_parser = super::parse::setting))]
    pub set: Vec<(String, String)>,
    /// What may happen when an input crosses an output [default: queued]
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "ASSUMPTION", value_parser = clap::builder::PossibleValuesParser::new(Assumption::all().map(Assumption::name))))]
    pub assume: Option<String>,
    /// Add this to every deadline of the model [default: 50ms]
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "TIME", value_parser = super::parse::duration, hide_short_help = true))]
    pub slack: Option<Duration>,
    /// In .aut and DOT files, the labels that are inputs
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "REGEX"))]
    pub inputs: Option<String>,
    /// In .aut and DOT files, the labels that are outputs
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "REGEX"))]
    pub outputs: Option<String>,
    /// The SMT solver for what the embedded one cannot decide: z3, cvc5, a command, or none [default: the first on PATH]
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "SOLVER"))]
    pub solver: Option<String>,
    /// How long the SMT solver may take for one question [default: 2s]
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "TIME", value_parser = super::parse::positive_duration, hide_short_help = true))]
    pub solver_timeout: Option<Duration>,
    /// Let the system begin each run in any state of the model
    #[cfg_attr(feature = "cli", arg(long, global = true, hide_short_help = true))]
    pub start_anywhere: bool,
    /// The most readings of the events that the judge keeps [default: 100000]
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "N", hide_short_help = true))]
    pub max_readings: Option<usize>,
    /// The most states that an analysis unfolds or determinises
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "N", hide_short_help = true))]
    pub max_states: Option<usize>,
}
