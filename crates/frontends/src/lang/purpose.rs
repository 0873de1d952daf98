//! Purposes: what one does at an event, and a model that is watched by one.

use sparring_model::action::Direction;
use sparring_model::diagnostic::{Diagnostic, Result};

use super::ir::{Argument, Expr, MAX_SLOTS, Op, Program, Rule, Section, Slot, Statement, Target, Trigger};
use super::print::{fresh_name, used_names};
use super::rewrite::{self, Renaming, all, assign, equal, int, is_quiescent, node, variable};
use super::weave::{control, plain_rule};

/// The states of every purpose besides its own, which are numbered from 0.
pub const ACCEPT: i64 = -1;
pub const REJECT: i64 = -2;

/// What a purpose can see.
pub enum Sight<'a> {
    /// An action with the expressions for its values, or silence.
    Stage(&'a Trigger, &'a [Expr]),
    /// The interruption with this index starts at this point.
    Start(usize, u32),
    Resume,
}

/// A rule of a purpose, for one event. Of those for one state, the first whose guard holds is taken.
pub struct Reaction {
    pub source: i64,
    pub guard: Expr,
    pub body: Vec<Statement>,
    pub target: i64,
}

impl Program {
    pub fn purpose(&self, name: &str) -> Result<&Section> {
        self.purposes.iter().find(|purpose| purpose.name == name).ok_or_else(|| {
            let known: Vec<&str> = self.purposes.iter().map(|purpose| purpose.name.as_str()).collect();
            let error = Diagnostic::error(format!("the model has no purpose `{name}`"))
                .suggest(name, known.iter().copied());
            if error.help.is_empty() && !known.is_empty() {
                error.help(format!("it has {}", known.join(", ")))
            } else {
                error
            }
            .into()
        })
    }
}

impl Section {
    /// The most slots of one of its rules.
    pub(super) fn slots(&self) -> usize {
        self.rules.iter().map(|rule| rule.locals.len()).max().unwrap_or(0)
    }

    /// Its own local names get the slots from `first_slot` on.
    pub(super) fn reactions(&self, sight: &Sight, first_slot: Slot) -> Vec<Reaction> {
        let reaction = |rule: &Rule| {
            let stage = &rule.stages[0];
            let values = match (sight, &stage.trigger) {
                (Sight::Stage(trigger, values), own) if own == *trigger => *values,
                (Sight::Start(started, point), Trigger::Interrupt { index, at })
                    if index == started && (at.is_empty() || at.contains(point)) =>
                {
                    &[]
                }
                (Sight::Resume, Trigger::Resume) => &[],
                _ => return None,
            };
            let pairs = || stage.args.iter().zip(values);
            let replace = |slot: Slot| {
                pairs()
                    .find(|(arg, _)| matches!(arg, Argument::Bind(own) if *own == slot))
                    .map(|(_, value)| value.clone())
            };
            let renaming =
                Renaming { replace: &replace, slot: &|slot| first_slot + slot, variable: &|index| index };
            let matches = pairs().filter_map(|(arg, value)| {
                if let Argument::Equal(wanted) = arg {
                    Some(equal(value.clone(), renaming.expr(wanted)))
                } else {
                    None
                }
            });
            Some(Reaction {
                source: rule.source.into(),
                guard: all(stage.guard.iter().map(|guard| renaming.expr(guard)).chain(matches)),
                body: renaming.statements(&stage.body),
                target: match rule.target {
                    Target::State(state) => state.into(),
                    Target::Accept => ACCEPT,
                    _ => REJECT,
                },
            })
        };
        self.rules.iter().filter_map(reaction).collect()
    }
}

/// The values of a stage's action, as they are before its update.
pub fn values(args: &[Argument]) -> Vec<Expr> {
    let value = |arg: &Argument| match arg {
        Argument::Bind(slot) => node(Op::Local(*slot), []),
        Argument::Equal(expr) => expr.clone(),
    };
    args.iter().map(value).collect()
}

/// Makes the purpose's state a variable of the model, which each transition updates first.
pub fn watch(program: &mut Program, name: &str) -> Result<()> {
    let purpose = program.purpose(name)?.clone();
    program.main.variables.extend(purpose.variables.iter().cloned());
    let state = control(program, "purpose");
    let mut rules = program.main.rules_by_state();
    let sees_silence = purpose.rules.iter().find(|rule| rule.stages[0].trigger == Trigger::Quiet);
    for (own, point) in rules.iter_mut().zip(0..) {
        let quiescent = is_quiescent(own);
        if let Some(rule) = sees_silence.filter(|_| rewrite::truth(&quiescent) != Some(false)) {
            own.push(plain_rule(point, Trigger::Quiet, rewrite::guard([quiescent]), rule.stages[0].span));
        }
    }
    for rule in rules.iter_mut().flatten() {
        let first_slot = rule.locals.len();
        if first_slot + purpose.slots() > MAX_SLOTS {
            let message = format!(
                "this transition and the purpose `{name}` have more than the limit of {MAX_SLOTS} names together"
            );
            return Err(program.sources.error(rule.stages[0].span, message).into());
        }
        let react = |sight: Sight| {
            purpose.reactions(&sight, first_slot).into_iter().rev().fold(
                Vec::new(),
                |otherwise, mut reaction| {
                    reaction.body.push(assign(state, int(reaction.target)));
                    vec![Statement::If(
                        all([equal(variable(state), int(reaction.source)), reaction.guard]),
                        reaction.body,
                        otherwise,
                    )]
                },
            )
        };
        let mut start = rule.starts.map(|index| react(Sight::Start(index, rule.source)));
        for stage in &mut rule.stages {
            stage.is_plain_rest = stage.body.is_empty();
            let own = react(Sight::Stage(&stage.trigger, &values(&stage.args)));
            stage.body.splice(..0, start.take().into_iter().flatten().chain(own));
        }
        rule.finally.extend(rule.resumes.iter().flat_map(|_| react(Sight::Resume)));
    }
    program.main.set_rules(rules);
    program.purpose_size = purpose.states.len();
    (program.purpose_state, program.condition) = (Some(state), Some(equal(variable(state), int(ACCEPT))));
    Ok(())
}

/// For each interruption and point, the name and text of a purpose: interrupt there and nowhere else, resume,
/// and see the next response, if the model has one.
pub fn interruption_purposes(program: &Program) -> Vec<(String, String)> {
    let (main, mut used) = (&program.main, used_names(program));
    let names = || program.interrupts.iter().map(|interrupt| &interrupt.section.name);
    let mut purposes = Vec::new();
    for (interrupt, point) in program
        .interrupts
        .iter()
        .flat_map(|interrupt| interrupt.at.iter().map(move |point| (interrupt, *point)))
    {
        let (feature, at) = (&interrupt.section.name, &main.states[point as usize].name);
        let name = fresh_name(&used, &format!("{feature}_at_{}", at.replace('.', "_")));
        used.insert(name.clone());
        // The point of a nested interruption lies inside another, which must be let in.
        let outer = at.split_once('.').map(|(outer, _)| outer);
        let reject = |but: Option<&str>| {
            names()
                .filter(|each| Some(each.as_str()) != but)
                .map(|each| format!("  {each} -> reject"))
                .collect::<String>()
        };
        let mut reached = indexmap::IndexSet::from([point]);
        let (mut next, mut responds) = (0, false);
        while let Some(&state) = reached.get_index(next) {
            for rule in main.rules[main.states[state as usize].rules.clone()]
                .iter()
                .filter(|rule| rule.starts.is_none())
            {
                responds |= rule
                    .stages
                    .iter()
                    .any(|stage| matches!(stage.trigger, Trigger::Action(Direction::Output, _)));
                reached.extend(if let Target::State(target) = rule.target { Some(target) } else { None });
            }
            next += 1;
        }
        let accept: String = program
            .alphabet
            .directed(Direction::Output)
            .map(|(_, output)| format!("  {}! -> accept", output.name))
            .collect();
        let text = format!(
            "purpose {name} {{\n  state Before {{ {feature} at {at} -> During{} }}\n  state During {{ resume -> {}{} }}\n  state After {{{accept}{} }}\n}}",
            reject(outer),
            if responds { "After" } else { "accept" },
            reject(None),
            reject(None),
        );
        purposes.push((name, text));
    }
    purposes
}
