//! The options that name a goal.

use serde::{Deserialize, Serialize};

/// What a test heads for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "The goal"))]
#[non_exhaustive]
pub struct GoalOptions {
    /// Make this purpose of the model accept
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub purpose: Option<String>,
    /// Reach one of these states
    #[cfg_attr(feature = "cli", arg(long, value_name = "STATE[,STATE…]"))]
    pub goal: Vec<String>,
    /// Reach a state whose variables meet this condition; with --goal, both must hold
    #[cfg_attr(feature = "cli", arg(long, value_name = "CONDITION", allow_hyphen_values = true))]
    pub when: Option<String>,
    /// Take a transition: its line, or any of its state, actions and target, as in 'Running cancel? -> Idle'
    #[cfg_attr(feature = "cli", arg(long, value_name = "TRANSITION", allow_hyphen_values = true))]
    pub transition: Option<String>,
}
