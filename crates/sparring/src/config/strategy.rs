//! The options that say how inputs are chosen.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::strategies::Criterion;

/// How inputs are chosen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[non_exhaustive]
pub struct StrategyOptions {
    /// What to cover [default: transitions]
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_name = "CRITERION"))]
    pub cover: Option<Criterion>,
    /// How to choose inputs [default: the best for the model and the goal]
    #[cfg_attr(feature = "cli", arg(long, value_parser = names()))]
    pub strategy: Option<String>,
    /// Which values to send where the model leaves them open [default: hard]
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_name = "KIND"))]
    pub values: Option<Values>,
    /// Rule out these models, or all in a folder, in place of mutants
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH", num_args = 1..))]
    pub faults: Vec<PathBuf>,
    /// Play the tests that `sparring suite` or `sparring sequence` wrote; - is standard input
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub tests: Option<PathBuf>,
    /// Play each of those tests this often, for a system that has choices [default: 1]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..)))]
    pub times: Option<u32>,
    /// The most inputs that may be unanswered at once; 1 is lockstep [default: 4; up to 64 for a model of many clients; 1 on a serial line]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..)))]
    pub max_unanswered: Option<u16>,
    /// How many steps a reset is worth, for planning [default: 1]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..)))]
    pub reset_cost: Option<u32>,
}

/// Which values a test sends where the model leaves them open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Values {
    /// Also those that break programs, and near twins of earlier ones, as far as the wire can carry them
    #[default]
    Hard,
    /// Only short words and modest numbers, unless a guard asks for more
    Plain,
}

#[cfg(feature = "cli")]
fn names() -> clap::builder::PossibleValuesParser {
    let all = crate::strategies::STRATEGIES.iter();
    clap::builder::PossibleValuesParser::new(
        all.map(|(name, help, _)| clap::builder::PossibleValue::new(name).help(help)),
    )
}
