//! Which outputs a transition can give, on which channels, and what decides their number.

use sparring_model::action::Route;
use sparring_model::{Action, ActionId, Direction, Value};

use crate::lang::conditions::Conditions;
use crate::lang::ir::{Argument, Expr, Op, Program, Rule, Slots, Stage, Statement, Trigger};

pub fn action(stage: &Stage, direction: Direction) -> Option<ActionId> {
    match stage.trigger {
        Trigger::Action(own, id) if own == direction => Some(id),
        _ => None,
    }
}

/// Whether `stage` gives an output on the channel of the input that `rule` begins with.
pub fn is_reply(program: &Program, rule: &Rule, stage: &Stage) -> bool {
    let first = &rule.stages[0];
    let Some((input, output)) = action(first, Direction::Input).zip(action(stage, Direction::Output)) else {
        return false;
    };
    match [input, output].map(|id| &program.alphabet.signature(id).route) {
        [Route::Fixed(asked), Route::Fixed(answered)] => asked == answered,
        [Route::Parameter(from, asked), Route::Parameter(to, answered)] => {
            matches!((&first.args[*from], &stage.args[*to]),
                (Argument::Bind(slot), Argument::Equal(Expr { op: Op::Local(same), .. })) if slot == same)
                && asked == answered
        }
        _ => false,
    }
}

/// Whether the number of `then`s of `rule` that pass `counts` and come up is always one that `is_fine` accepts.
pub fn always(rule: &Rule, counts: impl Fn(&Stage) -> bool, is_fine: impl Fn(usize) -> bool) -> bool {
    // An update could change the condition of a later `then`.
    let first_update =
        rule.stages.iter().skip(1).position(|stage| !stage.body.is_empty()).unwrap_or(usize::MAX);
    let mut conditions = Conditions::default();
    for (at, stage) in rule.stages[1..].iter().enumerate().filter(|(_, stage)| counts(stage)) {
        if at > first_update && stage.when.as_ref().is_some_and(Expr::reads_variables) {
            return false;
        }
        conditions.add(stage.when.as_ref());
    }
    conditions.always(is_fine)
}

/// Whether `rule` takes an input, and always gives exactly one output, on the same channel.
pub fn is_request(program: &Program, rule: &Rule) -> bool {
    let is_plain =
        |stage: &Stage| is_reply(program, rule, stage) && stage.each.is_none() && stage.guard.is_none();
    action(&rule.stages[0], Direction::Input).is_some()
        && rule.stages[1..].iter().all(is_plain)
        && always(rule, |_| true, |holding| holding == 1)
}

/// An output, with those of its values that are constants or values of the input.
pub struct Pattern {
    pub id: ActionId,
    values: Vec<(usize, Source)>,
}

enum Source {
    Const(Value),
    Input(usize),
}

impl Pattern {
    pub fn of(rule: &Rule, stage: &Stage) -> Option<Pattern> {
        let given = action(&rule.stages[0], Direction::Input).map_or(&[][..], |_| &rule.stages[0].args);
        let source = |arg: &Argument| match arg {
            Argument::Equal(Expr { op: Op::Const(value), .. }) => Some(Source::Const(value.clone())),
            Argument::Equal(Expr { op: Op::Local(slot), .. }) => given
                .iter()
                .position(|own| matches!(own, Argument::Bind(own) if own == slot))
                .map(Source::Input),
            _ => None,
        };
        let values = stage.args.iter().enumerate().filter_map(|(at, arg)| Some((at, source(arg)?))).collect();
        Some(Pattern { id: action(stage, Direction::Output)?, values })
    }

    pub fn matches(&self, input: &[Value], output: &Action) -> bool {
        output.id == self.id
            && self.values.iter().all(|(at, source)| match source {
                Source::Const(value) => output.args()[*at] == *value,
                Source::Input(index) => output.args()[*at] == input[*index],
            })
    }
}

pub fn add_variables(expr: &Expr, variables: &mut Vec<usize>) {
    expr.walk(&mut |part| variables.extend(if let Op::Variable(own) = part.op { Some(own) } else { None }));
}

/// The variables that decide whether `rule` applies, how many outputs it gives and where. `None` for all that it uses.
pub fn shaping_variables(program: &Program, rule: &Rule, changed: &[usize]) -> Option<Vec<usize>> {
    let (mut variables, mut slots): (_, Slots) = Default::default();
    let mut add = |expr: &Expr, slots: &mut Slots| {
        add_variables(expr, &mut variables);
        *slots |= expr.reads;
    };
    for stage in &rule.stages {
        let route =
            action(stage, Direction::Output).map(|id| program.alphabet.signature(id).route.parameter());
        let args =
            stage.args.iter().enumerate().filter(|(at, _)| route.is_none_or(|route| route == Some(*at)));
        let args =
            args.filter_map(|(_, arg)| if let Argument::Equal(expr) = arg { Some(expr) } else { None });
        let sources =
            stage.choices.iter().map(|(_, source)| source).chain(stage.each.iter().map(|own| &own.source));
        args.chain(sources).chain(&stage.guard).chain(&stage.when).for_each(|expr| add(expr, &mut slots));
    }
    // A name stands for what its `let` reads. The latest come first, since they may read the earlier ones.
    let mut is_traced = true;
    for body in rule.stages.iter().rev().map(|stage| &stage.body) {
        for statement in body.iter().rev() {
            if let Statement::Let(slot, value, _) = statement
                && slots & 1 << slot != 0
            {
                add(value, &mut slots);
            }
        }
        is_traced &= Statement::changed_locals(body) & slots == 0;
    }
    Some(variables).filter(|own| is_traced && own.iter().all(|variable| !changed.contains(variable)))
}
