//! Finds out what the transitions for each input can touch and say, and whether all are requests with one reply.

mod acceptance;
mod capability;
mod footprint;
mod outputs;

use acceptance::Intake;
use footprint::{Footprint, Use};
use indexmap::IndexMap;
use outputs::{Pattern, action, add_variables, always, is_reply, is_request, shaping_variables};
use sparring_model::model::{self, Acceptance, Cell, Footprints};
use sparring_model::{Action, ActionId, Direction, State, TransitionId, Value};

use super::Machine;
use super::eval::Env;
use super::ir::{Argument, Expr, Op, Program, Rule, Slot, Slots, Stage, Statement, Target, Trigger};

pub struct Analysis {
    changing: Vec<usize>,
    /// Whether all inputs use one cell, so that none are independent, and naming keys would only cost.
    shares_a_cell: bool,
    /// Both by action.
    inputs: Vec<Family>,
    outputs: Vec<Output>,
    spontaneous: Option<(Family, model::Footprint)>,
}

#[derive(Clone, Default)]
struct Output {
    is_pushed: bool,
    givers: Vec<TransitionId>,
}

/// The transitions for one input, or all that read none.
#[derive(Default)]
struct Family {
    uses: Vec<Use>,
    /// Its footprint, without the uses.
    traits: model::Footprint,
    intake: Intake,
    /// The variables that its guards read, and those of [`shaping_variables`].
    guarding: Vec<usize>,
    shaping: Option<Vec<usize>>,
    /// Whether it may lead to another named state.
    moves: bool,
    outputs: Vec<Pattern>,
    /// For requests: the replies with which it may write, and those of each transition.
    writes: Vec<Reply>,
    transitions: Vec<(Reply, TransitionId)>,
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

/// Whether each transition of `machine` is a request, and no state has a say in which inputs are specified.
pub fn are_all_requests(machine: &Machine) -> bool {
    let program = &*machine.program;
    program.composition().is_none()
        && (machine.transitions.iter().map(|rule| &program.main.rules[*rule]))
            .all(|rule| rule.is_crash() || is_request(program, rule))
        && (machine.never_refuses || !machine.has_state_guards())
}

impl Family {
    fn new() -> Family {
        let traits = model::Footprint {
            is_request: true,
            always_replies: true,
            replies_apart: true,
            ..Default::default()
        };
        Family { traits, shaping: Some(Vec::new()), ..Family::default() }
    }

    fn add(
        &mut self,
        machine: &Machine,
        rule: &Rule,
        id: Option<TransitionId>,
        changing: &[usize],
        all: &[Output],
    ) {
        let (program, first, mut changed) = (&*machine.program, &rule.stages[0], Vec::new());
        let writes = Footprint::new(program, changing, &mut self.uses).add(rule);
        let moves = rule.target != Target::State(rule.source);
        bodies(rule).for_each(|body| program.changed_in(body, &mut |own| changed.push(own)));
        first.exprs().for_each(|expr| add_variables(expr, &mut self.guarding));
        let shaping = self.shaping.take().zip(shaping_variables(program, rule, &changed));
        self.shaping = shaping.map(|(known, own)| [known, own].concat());
        self.outputs.extend(rule.stages.iter().filter_map(|stage| Pattern::of(rule, stage)));

        let (traits, is_request) = (&mut self.traits, is_request(program, rule));
        let output = |stage: &Stage| action(stage, Direction::Output);
        let replies = |is_apart: bool| {
            let is_pushed = |stage: &Stage| output(stage).is_some_and(|own| all[own.0 as usize].is_pushed);
            let counts = |own: &Stage| {
                is_reply(program, rule, own) && own.each.is_none() && !(is_apart && is_pushed(own))
            };
            always(rule, counts, |holding| holding > 0)
        };
        traits.is_request &= is_request;
        traits.always_replies &= is_request || replies(false);
        traits.replies_apart &= replies(true);
        traits.pushes |=
            rule.stages.iter().any(|stage| output(stage).is_some() && !is_reply(program, rule, stage));
        for (at, stage) in rule.stages.iter().enumerate().skip(1) {
            let later = rule.stages[at + 1..].iter().filter(|_| !is_request);
            let reads = later
                .flat_map(|own| own.exprs().chain(own.each.iter().map(|each| &each.source)))
                .map(|own| own.reads);
            let updates = bodies(rule).skip(at).flatten().map(Statement::reads);
            traits.keeps_choice |= reads.chain(updates).any(|reads| reads & stage.binds != 0);
            // With open values, it may also find none, or choose its channel.
            let route = output(stage).and_then(|id| program.alphabet.signature(id).route.parameter());
            traits.keeps_choice |= stage.guard.is_some()
                || !stage.choices.is_empty()
                || route.is_some_and(|at| matches!(stage.args[at], Argument::Bind(_)));
        }
        if output(first).is_some() {
            traits.keeps_choice |= moves || !changed.is_empty() || rule.stages.len() > 1;
        }
        self.moves |= moves;
        let Some(id) = id.filter(|_| is_request) else { return };
        self.knows_client |= knows_client(program, rule);
        for (at, stage) in rule.stages.iter().enumerate().skip(1) {
            let any = reply(machine, rule, stage, &[]);
            self.transitions.extend(any.clone().map(|own| (own, id)));
            self.writes.extend(any.filter(|_| moves));
            let with_it = writes.iter().filter(|write| write.stage.is_none_or(|own| own == 0 || own == at));
            self.writes.extend(with_it.filter_map(|write| reply(machine, rule, stage, &write.facts)));
        }
    }

    fn tidy(&mut self) {
        for variables in [&mut self.guarding].into_iter().chain(&mut self.shaping) {
            variables.sort_unstable();
            variables.dedup();
        }
    }
}

fn analyse(machine: &Machine) -> Analysis {
    let program = &*machine.program;
    let id = |index: usize| machine.transitions.binary_search(&index).ok().map(|own| own as TransitionId);
    let (mut changing, mut outputs) =
        (Vec::new(), vec![Output::default(); program.alphabet.signatures().count()]);
    for (index, rule) in program.main.rules.iter().enumerate() {
        bodies(rule).for_each(|body| program.changed_in(body, &mut |own| changing.push(own)));
        for stage in &rule.stages {
            let Some(output) = action(stage, Direction::Output).map(|own| &mut outputs[own.0 as usize])
            else {
                continue;
            };
            output.is_pushed |= !is_reply(program, rule, stage);
            output.givers.extend(id(index).filter(|own| output.givers.last() != Some(own)));
        }
    }
    changing.sort_unstable();
    changing.dedup();

    let (mut inputs, mut spontaneous) = (Vec::from_iter(outputs.iter().map(|_| Family::new())), None);
    for (index, rule) in program.main.rules.iter().enumerate().filter(|(_, rule)| !rule.is_crash()) {
        let family = match action(&rule.stages[0], Direction::Input) {
            Some(input) => &mut inputs[input.0 as usize],
            None => spontaneous.get_or_insert_with(Family::new),
        };
        family.add(machine, rule, id(index), &changing, &outputs);
    }
    inputs.iter_mut().chain(&mut spontaneous).for_each(Family::tidy);
    let asked = || program.alphabet.directed(Direction::Input).map(|(id, _)| id.0 as usize);
    let named = (0..program.main.states.len() as u32).map(State::at);
    let (mut resting, mut taking) = (0, vec![0; inputs.len()]);
    for state in named.filter(|state| !machine.never_refuses && !machine.must_speak(state)) {
        let mut positions = IndexMap::<usize, Vec<_>>::new();
        for (position, _, id) in machine.directed(&state, Direction::Input) {
            positions.entry(id.0 as usize).or_default().push(position);
        }
        resting += 1;
        for (input, own) in positions {
            taking[input] += 1;
            inputs[input].intake.add_state(machine, &own);
        }
    }
    // One state stands for all that lack an input, of which there may be thousands.
    asked()
        .filter(|input| taking[*input] < resting)
        .for_each(|input| inputs[input].intake.add_state(machine, &[]));

    let has_states = program.main.states.len() > 1;
    let is_shared =
        |variable: &usize| asked().all(|own| inputs[own].uses.iter().any(|own| own.is_all_of(*variable)));
    let spontaneous = spontaneous.map(|own| {
        let cells = own.uses.iter().map(|own| (Cell::Variable(own.variable), None));
        let footprint = own.footprint(cells, has_states, Acceptance::Always);
        (own, footprint)
    });
    Analysis {
        shares_a_cell: has_states || changing.iter().any(is_shared),
        changing,
        inputs,
        outputs,
        spontaneous,
    }
}
