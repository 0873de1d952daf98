//! Warnings about a `within` that reads like a deadline. It only sets how long a silence lasts.

use std::time::Duration;

use rustc_hash::FxHashSet;
use sparring_model::action::Direction;

use super::Checker;
use crate::lang::ast::{Item, ItemKind, Rule, Stage, Trigger};
use crate::lang::source::Span;

/// The defaults of `--quiet-after` and `--patience`. A `within` of the patience or more asks for more time.
const QUIET_AFTER: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_millis(500);

struct State<'a> {
    name: &'a str,
    span: Span,
    within: Option<Duration>,
    rules: &'a [Rule],
    /// Whether the system may stay silent in place of the outputs here.
    may_rest: bool,
    /// The inputs that it may take without a reply, whatever another transition says.
    unanswered: FxHashSet<&'a str>,
}

fn action(stage: &Stage, wanted: Direction) -> Option<&str> {
    match &stage.trigger {
        Trigger::Action { direction, name, .. } if *direction == wanted => Some(&name.text),
        _ => None,
    }
}

impl<'a> State<'a> {
    fn of(item: &'a Item) -> Option<State<'a>> {
        let ItemKind::State { within, rules } = &item.kind else { return None };
        let bare = rules
            .iter()
            .filter(|rule| rule.thens.is_empty() && rule.first.guard.is_none() && rule.groups.is_empty());
        Some(State {
            name: &item.name.text,
            span: item.name.span,
            within: *within,
            rules,
            may_rest: rules.iter().any(|rule| matches!(rule.first.trigger, Trigger::Quiet | Trigger::Tau(_))),
            unanswered: bare.filter_map(|rule| action(&rule.first, Direction::Input)).collect(),
        })
    }

    /// Each output here, and why its time matters, if it does.
    fn outputs(&self) -> impl Iterator<Item = (&'a str, Need)> {
        let input = |rule: &'a Rule| action(&rule.first, Direction::Input);
        let takes_inputs = self.rules.iter().any(|rule| input(rule).is_some());
        self.rules.iter().flat_map(move |rule| {
            let is_optional = input(rule).is_some_and(|input| self.unanswered.contains(input));
            rule.stages().into_iter().enumerate().filter_map(move |(at, stage)| {
                let need = match at {
                    0 if self.may_rest => Need::Silence,
                    0 if takes_inputs => Need::Race,
                    1.. if is_optional => Need::Silence,
                    _ => Need::Nothing,
                };
                Some((action(stage, Direction::Output)?, need))
            })
        })
    }
}

/// What the tester needs the time of an output for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// The output is owed, so the tester waits for the whole patience.
    Nothing,
    /// It is owed, but the tester aims inputs at it.
    Race,
    /// It may not come at all.
    Silence,
}

impl Need {
    fn reads_like_deadline(self, time: Duration) -> bool {
        match self {
            Need::Nothing => time < PATIENCE,
            Need::Race => time <= QUIET_AFTER,
            Need::Silence => false,
        }
    }
}

impl Checker<'_> {
    pub(super) fn review_within(&mut self, items: &[Item]) {
        let mut states = Vec::from_iter(items.iter().filter_map(State::of));
        for item in items {
            match &item.kind {
                ItemKind::Process { items, .. } => states.extend(items.iter().filter_map(State::of)),
                ItemKind::Interrupt { items, .. } => {
                    // An interruption may never start.
                    let own = items.iter().filter_map(State::of).enumerate();
                    states.extend(
                        own.map(|(at, state)| State { may_rest: state.may_rest || at == 0, ..state }),
                    );
                }
                ItemKind::Purpose(items) => {
                    for state in items.iter().filter_map(State::of).filter(|state| state.within.is_some()) {
                        let help =
                            "it is no deadline; to wait longer, put it on an output or a state of the model";
                        self.warn(state.span, "`within` has no effect in a purpose", help);
                    }
                }
                _ => {}
            }
        }
        let mut needs = rustc_hash::FxHashMap::default();
        for state in &states {
            for (output, need) in state.outputs() {
                needs.entry(output).and_modify(|most: &mut Need| *most = need.max(*most)).or_insert(need);
            }
            if let (Some(time), Some(need)) = (state.within, state.outputs().map(|(_, need)| need).max())
                && !state.may_rest
                && need.reads_like_deadline(time)
            {
                self.warn_of_deadline(state.span, &format!("an output in `{}`", state.name), time);
            }
        }
        for item in items {
            if let ItemKind::Action(action) = &item.kind
                && let Some((time, span)) = action.within
                && needs.get(item.name.text.as_str()).is_some_and(|need| need.reads_like_deadline(time))
            {
                self.warn_of_deadline(span, &format!("`{}`", item.name.text), time);
            }
        }
    }

    fn warn_of_deadline(&mut self, span: Span, what: &str, time: Duration) {
        let patience = (10 * time).max(PATIENCE);
        self.warn(
            span,
            format!("`within` is no deadline: {what} still passes if it takes longer than {time:?}"),
            format!(
                "it only sets how long a silence lasts; an output that is owed gets the patience, \
                 here {patience:?} unless --patience is given"
            ),
        );
    }
}
