//! Cuts the transitions of a process into single steps, so that other processes can move before a `then`.

use sparring_model::composition::Part;
use sparring_model::types::Type;

use super::Cause;
use super::fold::substitution;
use super::{Composer, Instance};
use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::ir::{Argument, Collection, Expr, Op, Rule, Slot, Slots, Stage, Statement, Target, Trigger};
use crate::lang::rewrite::{Renaming, any, assign, equal, int, node, not, variable};
use crate::lang::source::Span;

/// One step of one or two processes, or one end of a queue.
#[derive(Clone)]
pub struct Piece {
    pub parts: Vec<Part>,
    pub trigger: Trigger,
    pub args: Vec<Argument>,
    pub choices: Vec<(Slot, Expr)>,
    pub conditions: Vec<(Expr, Cause)>,
    pub body: Vec<Statement>,
    pub locals: Vec<(String, Type)>,
    pub weight: Option<Expr>,
}

impl Piece {
    pub fn renamed(&self, renaming: &Renaming) -> Piece {
        let argument = |arg: &Argument| match arg {
            Argument::Bind(slot) => {
                (renaming.replace)(*slot).map_or(Argument::Bind((renaming.slot)(*slot)), Argument::Equal)
            }
            Argument::Equal(expr) => Argument::Equal(renaming.expr(expr)),
        };
        Piece {
            parts: self.parts.clone(),
            trigger: self.trigger.clone(),
            args: self.args.iter().map(argument).collect(),
            choices: self
                .choices
                .iter()
                .map(|(slot, source)| ((renaming.slot)(*slot), renaming.expr(source)))
                .collect(),
            conditions: self.conditions.iter().map(|(expr, cause)| (renaming.expr(expr), *cause)).collect(),
            body: renaming.statements(&self.body),
            locals: self.locals.clone(),
            weight: self.weight.clone(),
        }
    }
}

pub fn call(builtin: Builtin, list: usize) -> Expr {
    node(Op::Builtin(builtin), [variable(list)])
}

pub fn change(variable: usize, how: Mutator, args: impl Into<Vec<Expr>>) -> Statement {
    let (path, args) = (Vec::new(), args.into());
    Statement::Change { variable, path, how, args, bounds: None, span: Span::default() }
}

/// The names that a stage leaves for later ones.
fn bound_by(stage: &Stage) -> Slots {
    let lets = stage.body.iter().map(|each| if let Statement::Let(slot, ..) = each { 1 << slot } else { 0 });
    if stage.each.is_some() { 0 } else { lets.fold(stage.binds, |slots, slot| slots | slot) }
}

/// The names that the stages before this one have bound, and that it or a later one reads.
fn carried(rule: &Rule, at: usize) -> Slots {
    let reads = |stage: &Stage| stage.live | stage.each.as_ref().map_or(0, |each| each.source.reads);
    let (before, after) = rule.stages.split_at(at);
    before.iter().fold(0, |slots, stage| slots | bound_by(stage))
        & after.iter().fold(0, |slots, stage| slots | reads(stage))
}

struct Chain<'r> {
    rule: &'r Rule,
    /// The variable that holds the location of the process.
    location: usize,
    /// By stage, and then the target.
    points: Vec<u32>,
    /// A list holds each carried name, or the items that a `for` has left. It is empty while it is not needed,
    /// so that states which behave alike are equal.
    registers: Vec<(Slot, usize)>,
}

impl Chain<'_> {
    fn register(&self, slot: Slot) -> usize {
        self.registers.iter().find(|(own, _)| *own == slot).expect("each has one").1
    }

    /// Moves from the stage `done` to the first stage from `next` on that has something to say.
    fn advance(&self, done: usize, next: usize) -> Vec<Statement> {
        let (held, needed) = (carried(self.rule, done), carried(self.rule, next));
        let fresh = needed & bound_by(&self.rule.stages[done]);
        let mut arrive = Vec::new();
        for &(slot, register) in &self.registers {
            if fresh & 1 << slot != 0 {
                arrive.push(change(register, Mutator::Push, [node(Op::Local(slot), [])]));
            } else if held & !needed & 1 << slot != 0 {
                arrive.push(change(register, Mutator::Clear, []));
            }
        }
        arrive.push(assign(self.location, int(self.points[next].into())));
        let Some(stage) = self.rule.stages.get(next) else { return arrive };
        let Some(each) = &stage.each else {
            let Some(when) = &stage.when else { return arrive };
            // Without a condition of its own, it is only skipped with the rest of its branch.
            let is_skipped = |later: &&Stage| later.branches.starts_with(&stage.branches);
            let later = self.rule.stages[next + 1..].iter().take_while(is_skipped);
            let skipped = if stage.conditions().1.is_none() { later.count() } else { 0 };
            return vec![Statement::If(when.clone(), arrive, self.advance(done, next + 1 + skipped))];
        };
        let rest = self.register(each.rest);
        let items = match next == done {
            true => node(Op::Builtin(Builtin::Drop), [variable(rest), int(1)]),
            false => each.source.clone(),
        };
        let has_item = || not(call(Builtin::IsEmpty, rest));
        let go_on = Statement::If(has_item(), arrive, self.advance(done, next + 1));
        let keep = vec![change(rest, Mutator::Push, [node(Op::Local(each.item), [])])];
        let keep = match &stage.when {
            Some(when) => vec![Statement::If(any([has_item(), when.clone()]), keep, Vec::new())],
            None if next == done => return vec![change(rest, Mutator::PopFront, []), go_on],
            None => keep,
        };
        vec![
            Statement::Let(each.rest, items, None),
            change(rest, Mutator::Clear, []),
            Statement::For(each.item, node(Op::Local(each.rest), []), keep),
            go_on,
        ]
    }

    fn piece(&self, process: usize, at: usize) -> Piece {
        let stage = &self.rule.stages[at];
        let part = Part { process, source: self.points[at], target: self.points[at + 1], span: stage.span };
        let is_there = (equal(variable(self.location), int(part.source.into())), Cause::At(part));
        let cause = |own: &Expr| {
            if Some(own.span) == stage.otherwise { Cause::GivesWay(part) } else { Cause::Guard(part) }
        };
        let guard = stage.guard.iter().flat_map(Expr::conjuncts).map(|own| (own.clone(), cause(own)));
        let stored = |slot: Slot, span: Span| Expr { span, ..call(Builtin::First, self.register(slot)) };
        let item = |slot: Slot| {
            stage
                .each
                .as_ref()
                .filter(|each| each.item == slot)
                .map(|each| stored(each.rest, Span::default()))
        };
        let mut piece = Piece {
            parts: vec![part],
            trigger: stage.trigger.clone(),
            args: stage.args.clone(),
            choices: stage.choices.clone(),
            conditions: [is_there].into_iter().chain(guard).collect(),
            body: stage.body.clone(),
            locals: self.rule.locals.clone(),
            weight: self.rule.weight.clone().filter(|_| at == 0),
        }
        .renamed(&substitution(&item));
        piece.body.extend(self.advance(at, if stage.each.is_some() { at } else { at + 1 }));
        let held = carried(self.rule, at);
        piece.renamed(&substitution(&|slot| (held & 1 << slot != 0).then(|| stored(slot, Span::default()))))
    }
}

impl Composer {
    /// Adds the locations and variables that the `then`s of `instance` need.
    pub(super) fn cut(&mut self, program: &mut super::Program, instance: &mut Instance) -> Vec<Piece> {
        let (process, location) = (self.composition.processes.len(), instance.process.variables.start);
        let mut pieces = Vec::new();
        for rule in &instance.section.rules {
            let locations = &mut instance.process.locations;
            let mut points = vec![rule.source];
            for stage in &rule.stages[1..] {
                points.push(locations.len() as u32);
                let output = program.sources.quote(stage.span);
                let output = output.split_inclusive('!').next().unwrap_or_default();
                locations.push(format!("{} before {output}", locations[rule.source as usize]));
            }
            points.push(if let Target::State(target) = rule.target { target } else { rule.source });
            let kept = (1..rule.stages.len()).fold(0, |slots, at| slots | carried(rule, at));
            let mut registers = Vec::new();
            for (slot, (name, ty)) in rule.locals.iter().enumerate() {
                let is_rest = rule.stages.iter().flat_map(|stage| &stage.each).any(|each| each.rest == slot);
                if is_rest || kept & 1 << slot != 0 {
                    let ty = if is_rest { ty.widened() } else { Type::List(ty.widened().into()) };
                    let name = format!("{}_{}", instance.process.name, if is_rest { "rest" } else { name });
                    let empty = node(Op::Literal(Collection::List), []);
                    registers.push((slot, self.add_variable(program, &name, ty, empty)));
                }
            }
            if rule.stages.iter().any(|stage| stage.when.is_some() || stage.each.is_some()) {
                program.main.variables[location].is_control = false;
            }
            let chain = Chain { rule, location, points, registers };
            pieces.extend((0..rule.stages.len()).map(|at| chain.piece(process, at)));
        }
        pieces
    }
}
