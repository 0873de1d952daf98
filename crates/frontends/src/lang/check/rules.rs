//! The variables, states and transitions of the model, a purpose or an interruption.

use indexmap::IndexMap;
use sparring_model::action::{ActionId, Direction};
use sparring_model::diagnostic::count;
use sparring_model::types::Type;

use super::Checker;
use super::expr::is_built_in_value;
use crate::lang::ast::{self, ExprKind, Item, ItemKind, Name};
use crate::lang::ir::{
    Argument, Each, Expr, NamedState, Op, Rule, Section, Slots, Stage, Target, Trigger, Variable,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Model,
    Purpose,
    Interrupt,
    Process,
}

impl Checker<'_> {
    pub(super) fn section(&mut self, name: &Name, items: &[Item], role: Role) -> Section {
        let mut section = Section { name: name.text.clone(), ..Section::default() };
        self.scope.variables.truncate(self.program.main.variables.len());
        for item in items {
            let ItemKind::Var { ty, value } = &item.kind else { continue };
            if role != Role::Model && self.is_known(&item.name.text) {
                self.error(item.name.span, format!("the name `{}` is declared twice", item.name.text));
            }
            self.scope.slots.clear();
            let ty = ty.as_ref().map(|ty| self.ty(ty));
            let before = self.errors.len();
            let (initial, ty) = self.annotated(value, ty.as_ref());
            if self.errors.len() == before && before == 0 && ty.any(&mut |part| *part == Type::Unknown) {
                let help = format!("write `var {}: TYPE = …`", item.name.text);
                self.explain(item.name.span, "the type of this variable is not clear", |error| {
                    error.help(help)
                });
            }
            self.scope.variables.push((item.name.text.clone(), ty.clone()));
            section.variables.push(Variable { name: item.name.text.clone(), ty, initial, is_control: false });
        }

        let states = || {
            items.iter().filter_map(|item| match &item.kind {
                ItemKind::State { within, rules } => Some((&item.name, *within, rules)),
                _ => None,
            })
        };
        self.distinct(states().map(|(name, ..)| name), "state");
        let mut targets: IndexMap<&str, Target> = match role {
            Role::Model | Role::Process => IndexMap::new(),
            Role::Purpose => [("accept", Target::Accept), ("reject", Target::Reject)].into(),
            Role::Interrupt => [("resume", Target::Resume)].into(),
        };
        targets
            .extend(states().zip(0..).map(|((name, ..), index)| (name.text.as_str(), Target::State(index))));
        for ((name, within, rules), source) in states().zip(0..) {
            if role == Role::Process && within.is_some() {
                self.explain(name.span, "a state of a process cannot have `within`", |error| {
                    error.help("put it on the outputs that take long")
                });
            }
            let first = section.rules.len();
            section.rules.extend(rules.iter().map(|rule| self.rule(rule, source, &targets, role)));
            section.states.push(NamedState {
                name: name.text.clone(),
                within,
                rules: first..section.rules.len(),
            });
        }
        if section.states.is_empty() && !(role == Role::Model && self.is_composed) {
            self.explain(name.span, "there is no state here", |error| {
                error.help("add one, such as `state Start {}`")
            });
        }
        section
    }

    pub(super) fn model_states(&mut self, names: &[Name]) -> Vec<u32> {
        let known = self.program.points.clone();
        let find = |name: &Name| {
            let index = known.iter().position(|each| *each == name.text);
            if index.is_none() {
                self.unknown("state", name, known.iter().map(String::as_str));
            }
            index.map(|index| index as u32)
        };
        names.iter().filter_map(find).collect()
    }

    fn rule(&mut self, rule: &ast::Rule, source: u32, targets: &IndexMap<&str, Target>, role: Role) -> Rule {
        self.scope.slots.clear();
        let before = self.errors.len();
        let weight = rule.weight.as_ref().map(|weight| self.weight(weight, role));
        let mut binders: Vec<(usize, Name)> = Vec::new();
        let mut stages: Vec<Stage> = rule
            .stages
            .iter()
            .enumerate()
            .map(|(at, stage)| self.stage(stage, at > 0, role, &mut binders))
            .collect();
        let is_clean = self.errors.len() == before;
        let locals = std::mem::take(&mut self.scope.locals);
        for (_, name) in binders.iter().filter(|(index, _)| is_clean && !locals[*index].used) {
            let mut known = self.value_names();
            known.extend(locals.iter().map(|local| local.name.clone()));
            self.explain(name.span, format!("`{}` is bound but never used", name.text), |error| {
                let error = error.label("a new name, so it accepts every value");
                error
                    .suggest(&name.text, known.iter().map(String::as_str))
                    .help("write `_` to accept every value")
            });
        }
        let mut later: Slots = 0;
        for stage in stages.iter_mut().rev() {
            let equal = stage
                .args
                .iter()
                .filter_map(|arg| if let Argument::Equal(expr) = arg { Some(expr) } else { None });
            later =
                equal.chain(&stage.guard).chain(&stage.when).fold(later, |slots, expr| slots | expr.reads);
            later = stage.body.iter().fold(later, |slots, statement| slots | statement.reads());
            stage.live = later & !stage.binds | stage.each.as_ref().map_or(0, |each| 1 << each.rest);
            if let Some(each) = &stage.each {
                later = later & !(1 << each.item) | each.source.reads;
            }
        }
        let target = rule.target.as_ref().and_then(|name| {
            let target = targets.get(name.text.as_str()).copied();
            if target.is_none() {
                self.unknown("state", name, targets.keys().copied());
            }
            target
        });
        Rule {
            source,
            stages,
            target: target.unwrap_or(Target::State(source)),
            locals: std::mem::take(&mut self.scope.slots),
            finally: Vec::new(),
            starts: None,
            resumes: None,
            weight,
        }
    }

    fn weight(&mut self, weight: &ast::Expr, role: Role) -> Expr {
        let (checked, ty) = self.expr(weight, None);
        let mut reads_variable = false;
        checked.walk(&mut |part| reads_variable |= matches!(part.op, Op::Variable(_)));
        if role == Role::Purpose {
            self.error(
                weight.span,
                "a purpose takes the first transition that matches, so it has no weights",
            );
        } else if !matches!(ty, Type::Int(..) | Type::Float | Type::Unknown) {
            self.error(weight.span, format!("a weight is a number, but this is `{ty}`"));
        } else if reads_variable {
            self.explain(weight.span, "a weight cannot depend on a variable", |error| {
                error.help("write two transitions, each with its guard and its weight")
            });
        }
        checked
    }

    /// `binders` collects the names that arguments bind, with their places in the scope.
    fn stage(
        &mut self,
        stage: &ast::Stage,
        is_then: bool,
        role: Role,
        binders: &mut Vec<(usize, Name)>,
    ) -> Stage {
        let is_output = matches!(stage.trigger, ast::Trigger::Action { direction: Direction::Output, .. });
        if is_then && role == Role::Purpose {
            self.error(stage.span, "a purpose watches one action at a time, so it has no `then`");
        } else if is_then && !is_output {
            self.error(stage.span, "only an output can follow `then`");
        }
        let outer = self.scope.locals.len();
        let each = stage.each.as_ref().map(|(name, source)| {
            if !is_then {
                self.error(name.span, "only an output after `then` can be repeated with `for`");
            }
            let (source, item) = self.source(source);
            let rest =
                self.declare(&Name { text: String::new(), span: name.span }, Type::List(item.clone().into()));
            Each { item: self.declare(name, item), rest, source }
        });
        let (trigger, args) = self.trigger(stage, role, binders);
        let binds = args
            .iter()
            .fold(0, |slots, arg| if let Argument::Bind(slot) = arg { slots | 1 << slot } else { slots });
        let mut guard = stage.guard.as_ref().map(|guard| self.typed(guard, &Type::Bool));
        let when = guard.take_if(|guard| is_then && guard.reads & binds == 0);
        let body = self.statements(&stage.body, role);
        if each.is_some() {
            // The loop may run no round, so what it binds ends with it.
            self.scope.locals[outer..].iter_mut().for_each(|local| local.name.clear());
        }
        Stage {
            trigger,
            args,
            each,
            when,
            guard,
            body,
            binds,
            live: 0,
            is_plain_rest: false,
            span: stage.span,
        }
    }

    fn trigger(
        &mut self,
        stage: &ast::Stage,
        role: Role,
        binders: &mut Vec<(usize, Name)>,
    ) -> (Trigger, Vec<Argument>) {
        let trigger = match &stage.trigger {
            ast::Trigger::Tau if role == Role::Purpose => {
                self.error(stage.span, "a purpose cannot see internal steps");
                Trigger::Tau
            }
            ast::Trigger::Tau => Trigger::Tau,
            ast::Trigger::Quiet if role == Role::Process => {
                self.explain(stage.span, "one process cannot make the whole system silent", |error| {
                    error.help("let it take a `tau` step to a state that waits")
                });
                Trigger::Quiet
            }
            ast::Trigger::Quiet => Trigger::Quiet,
            ast::Trigger::Interrupt { name, at } => self.interruption(name, at, role),
            ast::Trigger::Action { direction, name, args } => {
                let link = (role == Role::Process).then(|| self.link(name)).flatten();
                let id = link.or_else(|| self.action(*direction, name, role));
                if role == Role::Purpose && id.is_some_and(|id| self.unseen.contains(&id)) {
                    self.error(name.span, format!("`{}` is hidden, so a purpose cannot see it", name.text));
                }
                let mut types: Vec<Type> =
                    id.iter().flat_map(|id| self.program.alphabet.signature(*id).types().cloned()).collect();
                let given = args.as_deref().unwrap_or_default();
                if id.is_some() && given.len() != types.len() && !(args.is_none() && role == Role::Purpose) {
                    let message = format!(
                        "`{}` takes {}, but has {} here",
                        name.text,
                        count(types.len(), "argument"),
                        given.len()
                    );
                    self.explain(name.span, message, |error| {
                        error.help("write `_` for a value that does not matter")
                    });
                }
                types.resize(types.len().max(given.len()), Type::Unknown);
                let wildcard = ast::Expr { kind: ExprKind::Name("_".to_owned()), span: name.span, depth: 1 };
                let args = given
                    .iter()
                    .chain(std::iter::repeat(&wildcard))
                    .zip(&types)
                    .map(|(arg, ty)| self.argument(arg, ty, binders));
                return (id.map_or(Trigger::Tau, |id| Trigger::Action(*direction, id)), args.collect());
            }
        };
        (trigger, Vec::new())
    }

    fn argument(&mut self, arg: &ast::Expr, ty: &Type, binders: &mut Vec<(usize, Name)>) -> Argument {
        match &arg.kind {
            ExprKind::Name(text) if text == "_" || !(self.is_known(text) || is_built_in_value(text, ty)) => {
                let name = Name { text: text.clone(), span: arg.span };
                let slot = self.declare(&name, ty.clone());
                if text != "_" {
                    binders.push((self.scope.locals.len() - 1, name));
                }
                Argument::Bind(slot)
            }
            _ => Argument::Equal(self.typed(arg, ty)),
        }
    }

    fn action(&mut self, direction: Direction, name: &Name, role: Role) -> Option<ActionId> {
        let alphabet = &self.program.alphabet;
        let id = alphabet.find(direction, &name.text);
        if id.is_none() {
            let other = if direction == Direction::Input { Direction::Output } else { Direction::Input };
            if alphabet.find(other, &name.text).is_some() {
                let help = format!("write `{}{}`", name.text, other.mark());
                self.explain(name.span, format!("`{}` is an {}", name.text, other.noun()), |error| {
                    error.help(help)
                });
            } else {
                let mut known: Vec<String> =
                    alphabet.directed(direction).map(|(_, signature)| signature.name.clone()).collect();
                if role == Role::Process {
                    known.extend(self.link_names());
                }
                self.unknown(direction.noun(), name, known.iter().map(String::as_str));
            }
        }
        id
    }

    /// A bare name, which only a purpose may use, for an interruption.
    fn interruption(&mut self, name: &Name, at: &[Name], role: Role) -> Trigger {
        let interrupts = self.program.interrupts.iter().filter(|_| role == Role::Purpose);
        let mut known: Vec<String> = interrupts.map(|interrupt| interrupt.section.name.clone()).collect();
        if let Some(index) = known.iter().position(|each| *each == name.text) {
            return Trigger::Interrupt { index, at: self.model_states(at) };
        }
        if role == Role::Purpose && name.text == "resume" && at.is_empty() {
            return Trigger::Resume;
        }
        let is_action = |direction: &Direction| self.program.alphabet.find(*direction, &name.text).is_some();
        match [Direction::Input, Direction::Output].into_iter().find(is_action) {
            Some(direction) => {
                let help = format!("write `{}{}`", name.text, direction.mark());
                self.explain(name.span, "an action needs its mark, `?` or `!`", |error| error.help(help));
            }
            None => {
                known.extend(["tau", "quiet", "then"].map(str::to_owned));
                self.explain(name.span, format!("expected a transition, found `{}`", name.text), |error| {
                    error.suggest(&name.text, known.iter().map(String::as_str))
                });
            }
        }
        Trigger::Tau
    }
}
