//! Finds out whether a model is one of requests and replies, and what each request can touch.

mod footprint;

use footprint::{Footprint, Use};
use sparring_model::action::Route;
use sparring_model::model::{Cell, Effect, Requests};
use sparring_model::{Action, ActionId, Direction, TransitionId, Value};

use super::Machine;
use super::conditions::Conditions;
use super::eval::Env;
use super::ir::{Argument, Expr, Op, Program, Rule, Slot, Slots, Stage, Statement, Target, Trigger};

pub struct Analysis {
    changing: Vec<usize>,
    /// By action.
    inputs: Vec<Request>,
}

#[derive(Default)]
struct Request {
    uses: Vec<Use>,
    /// The replies with which it may write.
    writes: Vec<Reply>,
    transitions: Vec<(Reply, TransitionId)>,
    keeps_choice: bool,
    knows_client: bool,
}

/// An output, and some of its values by their index.
#[derive(Clone)]
struct Reply(ActionId, Vec<(usize, Value)>);

impl Reply {
    fn matches(&self, meanings: Option<&[Action]>) -> bool {
        let fits =
            |own: &Action| own.id == self.0 && self.1.iter().all(|(at, value)| own.args()[*at] == *value);
        meanings.is_none_or(|meanings| meanings.iter().any(fits))
    }
}

fn action(stage: &Stage, direction: Direction) -> Option<ActionId> {
    match stage.trigger {
        Trigger::Action(own, id) if own == direction => Some(id),
        _ => None,
    }
}

/// Whether `rule` takes an input, and always gives exactly one output, on the same channel.
fn is_request(program: &Program, rule: &Rule) -> bool {
    let (first, replies) = (&rule.stages[0], &rule.stages[1..]);
    let Some(input) = action(first, Direction::Input) else { return false };
    let is_reply = |stage: &Stage| {
        let Some(output) = action(stage, Direction::Output) else { return false };
        let routes = [input, output].map(|id| &program.alphabet.signature(id).route);
        let is_on_channel = match routes {
            [Route::Fixed(asked), Route::Fixed(answered)] => asked == answered,
            [Route::Parameter(from, asked), Route::Parameter(to, answered)] => {
                matches!((&first.args[*from], &stage.args[*to]),
                    (Argument::Bind(slot), Argument::Equal(Expr { op: Op::Local(same), .. })) if slot == same)
                    && asked == answered
            }
            _ => false,
        };
        is_on_channel && stage.each.is_none() && stage.guard.is_none()
    };
    // An update could change the condition of a later `then`.
    let mut after_update = replies.iter().skip_while(|stage| stage.body.is_empty()).skip(1);
    if after_update.any(|stage| stage.when.as_ref().is_some_and(Expr::reads_variables)) {
        return false;
    }
    let mut conditions = Conditions::default();
    replies.iter().for_each(|stage| conditions.add(stage.when.as_ref()));
    replies.iter().all(is_reply) && conditions.always(|holding| holding == 1)
}

/// How often `body` binds or changes a name.
fn count_lets(body: &[Statement], slot: Slot) -> usize {
    let mut count = 0;
    Statement::walk(body, &mut |statement| match statement {
        Statement::Let(own, ..) | Statement::For(own, ..) | Statement::ChangeLocal { slot: own, .. } => {
            count += usize::from(*own == slot);
        }
        _ => {}
    });
    count
}

/// What the reply of `stage` is like, given the values of some names. `None` if it is not given then.
fn reply(machine: &Machine, rule: &Rule, stage: &Stage, known: &[(Slot, Value)]) -> Option<Reply> {
    // Only a name that is bound once, and for the rest of the transition, still has its value in the reply.
    let first = &rule.stages[0].body;
    let lasts = |slot: Slot| {
        first.iter().any(|own| matches!(own, Statement::Let(own, ..) if *own == slot))
            && count_lets(first, slot) + count_lets(&stage.body, slot) + count_lets(&rule.finally, slot) == 1
    };
    let (mut env, mut slots) = (Env::new(&machine.program, &machine.parameters, &[]), 0);
    for (slot, value) in known.iter().filter(|(slot, _)| lasts(*slot)) {
        env.bind(*slot, value.clone());
        slots |= 1 << slot;
    }
    let value_in = |env: &Env, slots: Slots, expr: &Expr| {
        let mut is_known = expr.reads & !slots == 0;
        expr.walk(&mut |own| is_known &= !matches!(own.op, Op::Variable(_) | Op::Call(_) | Op::Perform(_)));
        is_known.then(|| env.clone().eval(expr).ok())?
    };
    for statement in first.iter().filter(|_| !known.is_empty()) {
        if let Statement::Let(slot, expr, _) = statement
            && let Some(value) = value_in(&env, slots, expr).filter(|_| lasts(*slot))
        {
            env.bind(*slot, value);
            slots |= 1 << slot;
        }
    }
    let value = |expr: &Expr| value_in(&env, slots, expr);
    let values = stage.args.iter().enumerate().filter_map(|(at, arg)| match arg {
        Argument::Equal(expr) => Some((at, value(expr)?)),
        Argument::Bind(_) => None,
    });
    let is_skipped =
        stage.when.iter().flat_map(Expr::conjuncts).any(|own| value(own) == Some(Value::Bool(false)));
    action(stage, Direction::Output).filter(|_| !is_skipped).map(|id| Reply(id, values.collect()))
}

fn bodies(rule: &Rule) -> impl Iterator<Item = &[Statement]> {
    rule.stages.iter().map(|stage| &stage.body[..]).chain([&rule.finally[..]])
}

/// Whether a request reads the value that names its channel, other than to send the reply there.
fn knows_client(program: &Program, rule: &Rule) -> bool {
    let route = |stage: &Stage| match stage.trigger {
        Trigger::Action(_, id) => program.alphabet.signature(id).route.parameter(),
        _ => None,
    };
    let Some(Argument::Bind(slot)) = route(&rule.stages[0]).map(|at| &rule.stages[0].args[at]) else {
        return false;
    };
    let values = rule.stages.iter().flat_map(|stage| {
        let others = stage.args.iter().enumerate().filter(move |(at, _)| route(stage) != Some(*at));
        let others =
            others.filter_map(|(_, arg)| if let Argument::Equal(expr) = arg { Some(expr) } else { None });
        others.chain(&stage.guard).chain(&stage.when).map(|expr| expr.reads)
    });
    values.chain(bodies(rule).flatten().map(Statement::reads)).any(|reads| reads & 1 << slot != 0)
}

/// `None` unless each transition of `machine`, which never refuses an input, is a request.
pub fn analyse(machine: &Machine) -> Option<Analysis> {
    let program = &*machine.program;
    let rules = || machine.transitions.iter().map(|rule| &program.main.rules[*rule]);
    if program.composition().is_some() || !rules().all(|rule| is_request(program, rule)) {
        return None;
    }
    let mut changing = Vec::new();
    rules().flat_map(bodies).for_each(|body| program.changed_in(body, &mut |own| changing.push(own)));
    changing.sort_unstable();
    changing.dedup();
    let mut inputs = Vec::from_iter(program.alphabet.signatures().map(|_| Request::default()));
    for (rule, id) in rules().zip(0..) {
        let request = &mut inputs[action(&rule.stages[0], Direction::Input)?.0 as usize];
        let writes = Footprint::new(program, &changing, &mut request.uses).add(rule);
        request.knows_client |= knows_client(program, rule);
        for (at, stage) in rule.stages.iter().enumerate().skip(1) {
            let any = reply(machine, rule, stage, &[]);
            request.transitions.extend(any.clone().map(|own| (own, id)));
            request.writes.extend(any.filter(|_| rule.target != Target::State(rule.source)));
            let with_it = writes.iter().filter(|write| write.stage.is_none_or(|own| own == 0 || own == at));
            request.writes.extend(with_it.filter_map(|write| reply(machine, rule, stage, &write.facts)));
            let reads = stage.body.iter().chain(&rule.finally).fold(0, |slots, own| slots | own.reads());
            request.keeps_choice |= reads & stage.binds != 0;
        }
    }
    // Where all requests share a cell, nothing is independent, and naming keys would only cost.
    let asked = || program.alphabet.directed(Direction::Input).map(|(id, _)| &inputs[id.0 as usize]);
    let is_shared = |variable: &usize| asked().all(|own| own.uses.iter().any(|own| own.is_all_of(*variable)));
    if program.main.states.len() > 1 || changing.iter().any(is_shared) {
        let all = || changing.iter().map(|variable| Use { variable: *variable, key: None }).collect();
        inputs.iter_mut().for_each(|request| request.uses = all());
    }
    Some(Analysis { changing, inputs })
}

impl Machine {
    fn request(&self, input: &Action) -> Option<&Request> {
        self.requests.as_ref()?.inputs.get(input.id.0 as usize)
    }
}

impl Requests for Machine {
    fn changing(&self) -> &[usize] {
        self.requests.as_ref().map_or(&[], |own| &own.changing)
    }

    fn cells(&self, input: &Action, out: &mut Vec<Cell>) {
        let mut env = Env::new(&self.program, &self.parameters, &[]);
        input.args().iter().enumerate().for_each(|(slot, value)| env.bind(slot, value.clone()));
        out.extend((self.program.main.states.len() > 1).then_some(Cell::Location));
        for Use { variable, key } in self.request(input).into_iter().flat_map(|own| &own.uses) {
            // A key that cannot be computed may be one that a condition protects.
            let cell = match key.as_ref().and_then(|key| env.eval(key).ok()) {
                Some(key) => Cell::Entry(*variable, key),
                None => Cell::Variable(*variable),
            };
            if !out.contains(&cell) {
                out.push(cell);
            }
        }
    }

    fn effect(&self, input: &Action, reply: Option<&[Action]>) -> Effect {
        let Some(request) = self.request(input) else {
            return Effect { may_write: false, keeps_choice: false, is_anonymous: false, transition: None };
        };
        let mut meant = request.transitions.iter().filter(|(own, _)| own.matches(reply)).map(|(_, id)| *id);
        Effect {
            may_write: request.writes.iter().any(|own| own.matches(reply)),
            keeps_choice: request.keeps_choice,
            is_anonymous: !request.knows_client,
            transition: meant.next().filter(|first| meant.all(|other| other == *first)),
        }
    }

    fn variable_name(&self, variable: usize) -> &str {
        &self.program.main.variables[variable].name
    }
}
