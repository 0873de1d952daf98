//! Weaves interruptions into the model (Andrade and Machado, section 3).
//!
//! An interruption's states exist once. A variable, `choice`, holds the code of the point where it began, and
//! each transition that resumes gets one copy for each point, guarded by that code.

use sparring_model::action::{Direction, Signature};
use sparring_model::diagnostic::{Diagnostic, Error, Result};
use sparring_model::types::Type;

use super::ast::{Item, ItemKind};
use super::fallback;
use super::ir::{
    Argument, Expr, Interrupt, NamedState, Op, Program, Rule, Section, Stage, Target, Trigger, Variable,
    Written,
};
use super::rewrite::{self, assign, equal, int, is_quiescent, node, variable};
use super::source::Span;

const MAX_RULES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// An interruption starts with its own first action.
    #[default]
    Direct,
    /// It starts with the extra input `Interrupt(intCode)`.
    Paper,
}

/// The names of the woven states. An interruption's first state is only one if something leads to it.
pub fn points(main: &Section, items: &[Item], form: Form) -> Vec<String> {
    let mut points: Vec<String> = main.states.iter().map(|state| state.name.clone()).collect();
    for feature in items {
        let ItemKind::Interrupt { items, .. } = &feature.kind else { continue };
        let states = || {
            items.iter().filter_map(|item| {
                if let ItemKind::State { rules, .. } = &item.kind {
                    Some((&item.name.text, rules))
                } else {
                    None
                }
            })
        };
        let leads_to = |name: &String| {
            states().any(|(own, rules)| {
                rules.iter().any(|rule| rule.target.as_ref().map_or(own, |target| &target.text) == name)
            })
        };
        let kept = states()
            .enumerate()
            .filter(|(index, (name, _))| *index > 0 || form == Form::Paper || leads_to(name));
        points.extend(kept.map(|(_, (name, _))| format!("{}.{name}", feature.name.text)));
    }
    points
}

/// A rule of one stage that has no place in a file.
pub(super) fn plain_rule(source: u32, trigger: Trigger, guard: Option<Expr>, span: Span) -> Rule {
    Rule {
        source,
        stages: vec![Stage { guard, ..Stage::plain(trigger, span) }],
        target: Target::State(source),
        locals: Vec::new(),
        finally: Vec::new(),
        starts: None,
        resumes: None,
        weight: None,
        written: Written::default(),
    }
}

/// Adds a control variable, under a name that the model does not use.
pub(super) fn control(program: &mut Program, name: &str) -> usize {
    let name = super::print::fresh_name(&super::print::used_names(program), name);
    program.main.variables.push(Variable { name, ty: Type::INT, initial: int(0), is_control: true });
    program.main.variables.len() - 1
}

impl Section {
    pub(super) fn rules_by_state(&self) -> Vec<Vec<Rule>> {
        self.states.iter().map(|state| self.rules[state.rules.clone()].to_vec()).collect()
    }

    pub(super) fn set_rules(&mut self, by_state: Vec<Vec<Rule>>) {
        self.rules.clear();
        for (state, rules) in self.states.iter_mut().zip(by_state) {
            state.rules = self.rules.len()..self.rules.len() + rules.len();
            self.rules.extend(rules);
        }
    }
}

/// An interruption on its way into the model.
struct Feature {
    /// The rules of its first state, and that state if it is kept.
    entries: Vec<Rule>,
    start: Option<u32>,
    states: std::ops::Range<u32>,
    choice: usize,
    used: Option<usize>,
    is_anywhere: bool,
    /// Each point with its code.
    points: Vec<(u32, i64)>,
}

pub fn weave(program: &mut Program, form: Form) -> Result<()> {
    if program.interrupts.is_empty() {
        return Ok(());
    }
    let own_variables = program.main.variables.len();
    let mut interrupts = std::mem::take(&mut program.interrupts);
    let mut rules = program.main.rules_by_state();
    let is_alone = interrupts.len() == 1;
    let mut features: Vec<Feature> =
        interrupts.iter_mut().map(|each| adopt(program, each, own_variables, is_alone, &mut rules)).collect();

    let ways_in = ways_in(&rules, &features, &interrupts);
    let mut codes = 1..;
    for (feature, interrupt) in features.iter_mut().zip(&mut interrupts) {
        if feature.is_anywhere {
            interrupt.at = (0..rules.len() as u32).filter(|point| ways_in[*point as usize][1]).collect();
        }
        interrupt.at.retain(|point| !feature.states.contains(point));
        interrupt.at =
            interrupt.at.iter().copied().collect::<indexmap::IndexSet<u32>>().into_iter().collect();
        feature.points = interrupt.at.iter().copied().zip(codes.by_ref()).collect();
    }
    let size: usize = features
        .iter()
        .zip(&interrupts)
        .map(|(feature, each)| feature.points.len() * each.section.rules.len())
        .sum();
    if size > MAX_RULES {
        return Err(Error::limit(Diagnostic::error(format!(
            "weaving the interruptions passes the limit of {MAX_RULES} transitions"
        ))));
    }
    let is_mixed = |point: u32| ways_in[point as usize] == [true; 2];
    let needs_flag = features
        .iter()
        .any(|feature| feature.is_anywhere && feature.points.iter().any(|(point, _)| is_mixed(*point)));
    let answered = needs_flag.then(|| control(program, "answered"));
    let paper = (form == Form::Paper).then(|| {
        let name = super::print::fresh_name(&super::print::used_names(program), "Interrupt");
        program.alphabet.add(Signature {
            params: vec![("intCode".to_owned(), Type::INT)],
            ..Signature::plain(&name, Direction::Input)
        })
    });
    program.interrupt_input = paper;
    if let Some(answered) = answered {
        for stage in rules
            .iter_mut()
            .chain(features.iter_mut().map(|each| &mut each.entries))
            .flatten()
            .flat_map(|rule| &mut rule.stages)
        {
            if let Trigger::Action(direction, _) = stage.trigger {
                stage.body.push(assign(answered, int(i64::from(direction == Direction::Output))));
            }
        }
    }

    let mut woven: Vec<Vec<Rule>> = Vec::new();
    for (own, point) in rules.into_iter().zip(0..) {
        let owner = features.iter().position(|feature| feature.states.contains(&point));
        let mut here: Vec<Rule> =
            own.into_iter().flat_map(|rule| with_returns(rule, owner, &features, answered)).collect();
        let (quiescent, mut may_speak) = (is_quiescent(&here), None);
        for (index, feature) in features.iter().enumerate() {
            let Some(&(_, code)) = feature.points.iter().find(|(own, _)| *own == point) else { continue };
            let conditions = [
                Some((feature.choice, 0)).filter(|_| owner.is_some() || paper.is_some()),
                feature.used.map(|used| (used, 0)),
                answered.filter(|_| feature.is_anywhere && is_mixed(point)).map(|answered| (answered, 1)),
            ];
            let conditions =
                || conditions.iter().flatten().map(|(index, value)| equal(variable(*index), int(*value)));
            let entries = match paper.zip(feature.start) {
                Some((id, start)) => {
                    let mut rule = plain_rule(
                        point,
                        Trigger::Action(Direction::Input, id),
                        Some(equal(node(Op::Local(0), []), int(code))),
                        Span::default(),
                    );
                    (rule.stages[0].args, rule.stages[0].binds) = (vec![Argument::Bind(0)], 1);
                    vec![Rule {
                        target: Target::State(start),
                        locals: vec![("intCode".to_owned(), Type::INT)],
                        ..rule
                    }]
                }
                None => feature.entries.clone(),
            };
            for mut rule in entries {
                let (returns, first) = (rule.target == Target::Resume, &mut rule.stages[0]);
                first.guard = rewrite::guard(conditions().chain(first.guard.take()));
                let code = if paper.is_some() { node(Op::Local(0), []) } else { int(code) };
                first.body.extend(
                    (!returns)
                        .then(|| assign(feature.choice, code))
                        .into_iter()
                        .chain(feature.used.map(|used| assign(used, int(1)))),
                );
                may_speak = may_speak.or(Some(first.span)
                    .filter(|_| !matches!(first.trigger, Trigger::Action(Direction::Input, _))));
                rule.finally.extend(
                    answered
                        .filter(|_| returns && feature.is_anywhere)
                        .map(|answered| assign(answered, int(1))),
                );
                let target = if returns { Target::State(point) } else { rule.target };
                here.push(Rule {
                    source: point,
                    target,
                    starts: Some(index),
                    resumes: returns.then_some(index),
                    ..rule
                });
            }
        }
        fallback::yield_to_interruptions(&mut here).map_err(|fault| fault.diagnostic(program))?;
        // An interruption that the system starts may also never come.
        if let Some(span) = may_speak.filter(|_| rewrite::truth(&quiescent) != Some(false)) {
            here.push(plain_rule(point, Trigger::Quiet, rewrite::guard([quiescent]), span));
        }
        woven.push(here);
    }
    program.main.set_rules(woven);
    // A crash that leads to a state of the model ends every interruption.
    for crash in program.main.crashes.iter_mut().filter(|own| own.written.target.is_some()) {
        crash.stages[0].body.extend(features.iter().map(|feature| assign(feature.choice, int(0))));
    }
    let all_variables = program.main.variables.len();
    program.purposes.iter_mut().for_each(|purpose| purpose.move_variables(own_variables, all_variables));
    program.interrupts = interrupts;
    Ok(())
}

/// Gives the model an interruption's variables and states.
fn adopt(
    program: &mut Program,
    interrupt: &mut Interrupt,
    own_variables: usize,
    is_alone: bool,
    rules: &mut Vec<Vec<Rule>>,
) -> Feature {
    let section = &mut interrupt.section;
    section.move_variables(own_variables, program.main.variables.len());
    for mut variable in section.variables.clone() {
        if program.main.variables.iter().any(|other| other.name == variable.name) {
            variable.name = super::print::fresh_name(&super::print::used_names(program), &variable.name);
        }
        program.main.variables.push(variable);
    }
    let mut control = |name: &str| {
        control(program, &if is_alone { name.to_owned() } else { format!("{name}_{}", section.name) })
    };
    let (choice, used) = (control("choice"), interrupt.once.then(|| control("used")));
    let point = |state: &NamedState| {
        program
            .points
            .iter()
            .position(|name| *name == format!("{}.{}", section.name, state.name))
            .map(|at| at as u32)
    };
    let points: Vec<Option<u32>> = section.states.iter().map(point).collect();
    let mut own = section.rules_by_state();
    for rule in own.iter_mut().flatten() {
        rule.source = points[rule.source as usize].unwrap_or(0);
        if let Target::State(target) = &mut rule.target {
            *target = points[*target as usize].expect("a state that a rule leads to is kept");
        }
    }
    let (entries, first) = (own[0].clone(), rules.len() as u32);
    for ((state, own), point) in section.states.iter().zip(own).zip(&points) {
        if let Some(point) = point {
            program
                .main
                .states
                .push(NamedState { name: program.points[*point as usize].clone(), ..state.clone() });
            rules.push(own);
        }
    }
    Feature {
        entries,
        start: points[0],
        states: first..rules.len() as u32,
        choice,
        used,
        is_anywhere: interrupt.at.is_empty(),
        points: Vec::new(),
    }
}

/// `rule` itself, or if it resumes, one copy for each point.
fn with_returns(
    rule: Rule,
    owner: Option<usize>,
    features: &[Feature],
    answered: Option<usize>,
) -> Vec<Rule> {
    let (Target::Resume, Some(feature)) = (rule.target, owner.map(|index| &features[index])) else {
        return vec![rule];
    };
    let copy = |&(point, code): &(u32, i64)| {
        let mut rule = rule.clone();
        let first = &mut rule.stages[0];
        first.guard = rewrite::guard(
            [equal(variable(feature.choice), int(code))].into_iter().chain(first.guard.take()),
        );
        first.body.push(assign(feature.choice, int(0)));
        rule.finally
            .extend(answered.filter(|_| feature.is_anywhere).map(|answered| assign(answered, int(1))));
        Rule { target: Target::State(point), resumes: owner, ..rule }
    };
    feature.points.iter().map(copy).collect()
}

/// By point: whether the last action before it can be none or an input, and whether it can be an output.
fn ways_in(rules: &[Vec<Rule>], features: &[Feature], interrupts: &[Interrupt]) -> Vec<[bool; 2]> {
    let mut ways = vec![[false; 2]; rules.len()];
    ways[0][0] = true;
    loop {
        let before = ways.clone();
        let owned = rules.iter().zip(0..).flat_map(|(own, point)| {
            let owner = features.iter().position(|feature| feature.states.contains(&point));
            own.iter().map(move |rule| (rule, owner, Some(point)))
        });
        let entries = features
            .iter()
            .enumerate()
            .flat_map(|(index, feature)| feature.entries.iter().map(move |rule| (rule, Some(index), None)));
        for (rule, owner, source) in owned.chain(entries) {
            let mut last = source.map_or([true; 2], |source| before[source as usize]);
            for stage in &rule.stages {
                let may_be_skipped = stage.when.is_some() || stage.each.is_some();
                if let Trigger::Action(direction, _) = stage.trigger {
                    last = [
                        direction == Direction::Input || may_be_skipped && last[0],
                        direction == Direction::Output,
                    ];
                }
            }
            let targets = match rule.target {
                Target::State(target) => vec![target],
                _ => owner.map(|index| interrupts[index].at.clone()).unwrap_or_default(),
            };
            targets.into_iter().for_each(|target| {
                ways[target as usize] = [0, 1].map(|at| ways[target as usize][at] || last[at])
            });
        }
        if ways == before {
            return ways;
        }
    }
}
