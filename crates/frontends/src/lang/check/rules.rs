//! A transition of the model, a purpose or an interruption, and its stages.

use indexmap::IndexMap;
use sparring_model::action::{ActionId, Direction};
use sparring_model::diagnostic::{clip, count};
use sparring_model::types::Type;

use super::Checker;
use super::arguments::with_demands;
use super::expr::is_built_in_value;
use super::procedures::Calls;
use super::sequels::Chain;
use super::states::size;
use crate::lang::ast::{self, ExprKind, Name};
use crate::lang::ir::{Argument, Binary, Each, Expr, Op, Rule, Slots, Stage, Target, Trigger, Written};
use crate::lang::rewrite::node;

/// The names that a transition binds, with their places in the scope.
pub(super) type Binders = Vec<(usize, Name)>;

/// Where a transition stands.
#[derive(Clone, Copy)]
pub(super) struct Setting<'s> {
    pub source: u32,
    pub targets: &'s IndexMap<&'s str, Target>,
    pub role: Role,
    /// What `_?` stands for.
    pub input: Option<ActionId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Model,
    Purpose,
    Interrupt,
    Process,
}

impl Checker<'_> {
    pub(super) fn rule(&mut self, rule: &ast::Rule, setting: &Setting) -> Rule {
        let Setting { source, targets, role, .. } = *setting;
        self.scope.slots.clear();
        let before = self.errors.len();
        let weight = rule.weight.as_ref().filter(|own| self.may_repeat(size(own.span), own.span));
        let weight = weight.map(|weight| self.weight(weight, role));
        let mut binders = Binders::new();
        self.scope.reads_input =
            matches!(rule.first.trigger, ast::Trigger::Action { direction: Direction::Input, .. });
        let mut first = self.stage(&rule.first, Some(rule), setting, &mut binders);
        first.otherwise = rule.otherwise;
        if let Some(span) = rule.otherwise.filter(|_| role == Role::Purpose) {
            self.explain(span, "a purpose takes the first transition that matches", |error| {
                error.help("leave out `otherwise`, and put this one last")
            });
        }
        let mut chain = Chain::new(first, binders, Setting { input: None, ..*setting }, before);
        self.sequels(&rule.thens, &mut chain);
        let Chain { mut stages, binders, .. } = chain;
        self.review_binders(&binders, before);
        self.scope.locals.clear();
        self.scope.reads_input = false;
        let mut later: Slots = 0;
        for stage in stages.iter_mut().rev() {
            later = stage.exprs().fold(later, |slots, expr| slots | expr.reads);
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
            written: Written {
                span: rule.span,
                groups: rule.groups.iter().map(|guard| guard.span).collect(),
                guard: rule.first.guard.as_ref().map(|guard| guard.span),
                target: rule.target.as_ref().map(|name| name.span),
                label: self.label(rule, setting.input),
            },
        }
    }

    /// Reports the names that were never used, unless there have been errors since there were so many.
    pub(super) fn review_binders(&mut self, binders: &[(usize, Name)], errors_before: usize) {
        let is_clean = self.errors.len() == errors_before;
        for (index, name) in binders.iter().filter(|_| is_clean) {
            if self.scope.locals[*index].used {
                continue;
            }
            let known = self.value_names();
            self.explain(name.span, format!("`{}` is bound but never used", name.text), |error| {
                let error = error.label("a new name, so it accepts every value");
                error
                    .suggest(&name.text, known.iter().map(String::as_str))
                    .help("write `_` to accept every value")
            });
        }
    }

    fn weight(&mut self, weight: &ast::Expr, role: Role) -> Expr {
        let (checked, ty) = self.expr(weight, None);
        if role == Role::Purpose {
            self.error(
                weight.span,
                "a purpose takes the first transition that matches, so it has no weights",
            );
        } else if !matches!(ty, Type::Int(..) | Type::Float | Type::Unknown) {
            self.error(weight.span, format!("a weight is a number, but this is `{ty}`"));
        } else if checked.reads_variables() {
            self.explain(weight.span, "a weight cannot depend on a variable", |error| {
                error.help("write two transitions, each with its guard and its weight")
            });
        }
        checked
    }

    /// `begins` is the transition whose first stage it is.
    pub(super) fn stage(
        &mut self,
        stage: &ast::Stage,
        begins: Option<&ast::Rule>,
        setting: &Setting,
        binders: &mut Binders,
    ) -> Stage {
        let (is_then, role) = (begins.is_none(), setting.role);
        let may_follow = matches!(
            stage.trigger,
            ast::Trigger::Action { direction: Direction::Output, .. } | ast::Trigger::Tau(_)
        );
        if is_then && role == Role::Purpose {
            self.error(stage.span, "a purpose watches one action at a time, so it has no `then`");
        } else if is_then && !may_follow {
            self.explain(stage.span, "only an output can follow `then`", |error| {
                error.help("or an internal step, `tau`")
            });
        }
        let outer = self.scope.locals.len();
        let each = stage.each.as_ref().map(|(name, source)| {
            if !is_then {
                self.explain(name.span, "only an output after `then` can be repeated with `for`", |error| {
                    match stage.trigger {
                        ast::Trigger::Tau(_) => {
                            error.help(format!("to let the system choose, write `tau({} in …)`", name.text))
                        }
                        _ => error,
                    }
                });
            }
            let (source, item) = self.source(source);
            let rest =
                self.declare(&Name { text: String::new(), span: name.span }, Type::List(item.clone().into()));
            Each { item: self.declare(name, item), rest, source }
        });
        let (trigger, args) = match setting.input {
            Some(id) => (Trigger::Action(Direction::Input, id), self.any_input(stage, id, binders)),
            None => self.trigger(stage, role, binders),
        };
        let chosen = if let ast::Trigger::Tau(chosen) = &stage.trigger { &chosen[..] } else { &[] };
        let choices = Vec::from_iter(chosen.iter().map(|(name, source)| {
            let (source, item) = self.source(source);
            (self.declare(name, item), source)
        }));
        let bound =
            args.iter().filter_map(|arg| if let Argument::Bind(slot) = arg { Some(slot) } else { None });
        let binds =
            bound.chain(choices.iter().map(|(slot, _)| slot)).fold(0, |slots, slot| slots | 1 << slot);
        let mut guards = Vec::from_iter(
            begins.iter().flat_map(|rule| &rule.groups).filter_map(|own| self.group_guard(own, stage)),
        );
        guards.extend(stage.guard.as_ref().map(|guard| self.typed(guard, &Type::Bool)));
        let mut guard =
            guards.into_iter().reduce(|outer, inner| node(Op::Binary(Binary::And), [outer, inner]));
        let when = guard.take_if(|guard| is_then && guard.reads & binds == 0);
        let demands = std::mem::take(&mut self.scope.demands);
        let asked = match trigger {
            Trigger::Action(_, id) if role != Role::Purpose => self.frame_demand(id, &args),
            _ => None,
        };
        let guard = asked.into_iter().chain(with_demands(&demands, guard));
        let guard = guard.reduce(|first, rest| node(Op::Binary(Binary::And), [first, rest]));
        let place = |slot| args.iter().position(|arg| matches!(arg, Argument::Bind(own) if *own == slot));
        let patterns = demands.iter().filter_map(|own| Some((place(own.slot)?, own.span))).collect();
        let deadline = stage.deadline.as_ref().map(|time| self.deadline(time, &trigger));
        if let (Some(time), Role::Purpose) = (&deadline, role) {
            self.error(time.span, "a purpose only watches, so it has no deadline");
        }
        self.scope.calls = if role == Role::Purpose { Calls::Reading } else { Calls::Any };
        let body = self.statements(&stage.body, role);
        (self.scope.calls, self.scope.changeable) = (Calls::Reading, 0);
        if each.is_some() {
            // The loop may run no round, so what it binds ends with it.
            self.scope.locals[outer..].iter_mut().for_each(|local| local.name.clear());
        }
        Stage {
            args,
            patterns,
            choices,
            each,
            when,
            guard,
            deadline,
            body,
            binds,
            ..Stage::plain(trigger, stage.span)
        }
    }

    /// It sees the names that the first stage of each transition of its group binds.
    fn group_guard(&mut self, guard: &ast::Expr, stage: &ast::Stage) -> Option<Expr> {
        if !self.may_repeat(size(guard.span), guard.span) {
            return None;
        }
        let before = self.errors.len();
        let checked = self.typed(guard, &Type::Bool);
        let mut own = self.errors.split_off(before);
        own.retain(|error| {
            !self.errors.iter().any(|old| (&old.place, &old.message) == (&error.place, &error.message))
        });
        self.errors.extend(own.into_iter().map(|error| {
            let (sources, line) = (&self.program.sources, self.program.sources.place(stage.span).line);
            let quote = clip(&sources.quote(stage.span), 60);
            error.help(format!("this guard sees the names that each transition of the group binds, here `{quote}` in line {line}"))
        }));
        Some(checked)
    }

    /// The arguments of the input `id`, where `_?` or `_?(channel)` stands for it.
    fn any_input(&mut self, stage: &ast::Stage, id: ActionId, binders: &mut Binders) -> Vec<Argument> {
        let given = if let ast::Trigger::Action { args: Some(args), .. } = &stage.trigger {
            args.first()
        } else {
            None
        };
        let signature = self.program.alphabet.signature(id);
        let (channel, types) = (signature.route.parameter(), Vec::from_iter(signature.types().cloned()));
        let wildcard = ast::Expr { kind: ExprKind::Name("_".to_owned()), span: stage.span, depth: 1 };
        let arg = |at: usize| given.filter(|_| channel == Some(at)).unwrap_or(&wildcard);
        types.iter().enumerate().map(|(at, ty)| self.argument(arg(at), ty, binders)).collect()
    }

    fn trigger(&mut self, stage: &ast::Stage, role: Role, binders: &mut Binders) -> (Trigger, Vec<Argument>) {
        let trigger = match &stage.trigger {
            ast::Trigger::Tau(_) if role == Role::Purpose => {
                self.error(stage.span, "a purpose cannot see internal steps");
                Trigger::Tau
            }
            ast::Trigger::Tau(_) => Trigger::Tau,
            ast::Trigger::Quiet if role == Role::Process => {
                self.explain(stage.span, "one process cannot make the whole system silent", |error| {
                    error.help("let it take a `tau` step to a state that waits")
                });
                Trigger::Quiet
            }
            ast::Trigger::Quiet => Trigger::Quiet,
            ast::Trigger::Crash => Trigger::Crash,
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

    fn argument(&mut self, arg: &ast::Expr, ty: &Type, binders: &mut Binders) -> Argument {
        match &arg.kind {
            ExprKind::Name(text) if text == "_" || !(self.is_known(text) || is_built_in_value(text, ty)) => {
                let name = Name { text: text.clone(), span: arg.span };
                let slot = self.declare(&name, ty.clone());
                if text != "_" {
                    binders.push((self.scope.locals.len() - 1, name));
                }
                Argument::Bind(slot)
            }
            ExprKind::Call(..) | ExprKind::Literal(..) | ExprKind::Record(..) if self.is_open(arg) => {
                Argument::Bind(self.open_argument(arg, ty, binders))
            }
            _ => {
                let before = self.errors.len();
                let value = self.typed(arg, ty);
                if let (ExprKind::Name(text), Some(error)) = (&arg.kind, self.errors.get_mut(before)) {
                    error.help.push(format!(
                        "`{text}` already has a value, so it is compared; only a new name is bound"
                    ));
                }
                Argument::Equal(value)
            }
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
            } else if name.text == "_" && direction == Direction::Input {
                self.explain(name.span, "only a fallback can stand for every input", |error| {
                    error.help("write `otherwise _?`")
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
            None if name.text == "crash" => {
                self.explain(name.span, "a crash may come in any state", |error| {
                    error.help("declare it outside the states; a guard or a variable can tell them apart")
                })
            }
            None => {
                known.extend(["tau", "quiet", "then", "when", "otherwise", "weight"].map(str::to_owned));
                self.explain(name.span, format!("expected a transition, found `{}`", name.text), |error| {
                    error.suggest(&name.text, known.iter().map(String::as_str))
                });
            }
        }
        Trigger::Tau
    }
}
