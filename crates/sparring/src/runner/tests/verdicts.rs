//! No faulty system passes and no correct one fails, however the test is stopped and the system reset.

use std::cell::Cell;
use std::collections::HashMap;

use sparring_engine::strategy::{InputSequences, Strategy, Walk};
use sparring_model::Direction;
use sparring_model::action::CLOSED;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fault {
    Hangs,
    DropsReply,
    Crashes,
    TalksNonsense,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reset {
    Restart,
    Reconnect,
    /// A line on the first channel. What is under way on the others stays so.
    Line,
    None,
}

#[derive(Clone, Debug)]
struct Plan {
    /// It strikes at the request with this number, counted over all runs.
    fault: Option<(Fault, u64)>,
    reset: Reset,
    start: Duration,
    /// The most that a message takes, each way.
    delay: Duration,
    beat: Option<Duration>,
    counts_beats: bool,
}

/// Answers each `ask`, tells the count on `get`, and takes `add` in silence.
struct Service<'a> {
    model: &'a Machine,
    plan: Plan,
    random: Random,
    clock: Duration,
    ready_at: Duration,
    next_beat: Duration,
    inputs: Pipes,
    outputs: Pipes,
    count: u64,
    beats: u64,
    starts: u64,
    requests: &'a Cell<u64>,
}

impl Service<'_> {
    fn post(&mut self, action: Action, direction: Direction) {
        let due = self.clock + self.random.random_range(Duration::ZERO..=self.plan.delay);
        let channel = self.model.alphabet().channel(&action);
        let pipes = if direction == Direction::Input { &mut self.inputs } else { &mut self.outputs };
        pipes[channel].push_back((due, action));
    }

    fn say(&mut self, text: &str) {
        self.post(self.model.alphabet().parse_or_foreign(Direction::Output, text), Direction::Output);
    }

    fn tick(&mut self) {
        self.clock += MS;
        if let Some(period) = self.plan.beat.filter(|_| self.clock >= self.next_beat) {
            (self.next_beat, self.beats) = (self.clock + period, self.beats + 1);
            self.say(&format!("beat({})", if self.plan.counts_beats { self.beats } else { 0 }));
        }
        while self.clock >= self.ready_at
            && let Some(input) = take_due(&mut self.inputs, self.clock)
        {
            let reply = match &*self.model.alphabet().text(&input) {
                "add" => {
                    self.count = (self.count + 1) % 3;
                    continue;
                }
                "get" => format!("value({})", self.count),
                _ => "answer".to_owned(),
            };
            self.requests.set(self.requests.get() + 1);
            match self.plan.fault.map(|(fault, at)| (fault, self.requests.get().cmp(&at))) {
                Some((Fault::Hangs, order)) if order.is_ge() => {}
                Some((Fault::DropsReply, order)) if order.is_eq() => {}
                Some((Fault::Crashes, order)) if order.is_ge() => self.say(CLOSED),
                Some((Fault::TalksNonsense, order)) if order.is_eq() => {
                    self.say("nonsense");
                    self.say(&reply);
                }
                _ => self.say(&reply),
            }
        }
    }
}

impl Adapter for Service<'_> {
    fn now(&self) -> Duration {
        self.clock
    }

    fn reset(&mut self, under_way: Duration) -> Result<Readiness> {
        let starts = self.starts == 0 || self.plan.reset == Reset::Restart;
        if starts {
            (self.starts, self.ready_at) = (self.starts + 1, self.clock + self.plan.start);
        }
        if self.plan.reset == Reset::Line {
            (0..under_way.as_millis()).for_each(|_| self.tick());
            self.inputs[0].clear();
        } else {
            self.inputs.iter_mut().for_each(VecDeque::clear);
        }
        self.outputs.iter_mut().for_each(VecDeque::clear);
        (self.count, self.beats) = (0, 0);
        Ok(if starts { Readiness::Loading } else { Readiness::Ready })
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        self.post(input.clone(), Direction::Input);
        Ok(Vec::new())
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        let Some(timeout) = wait.timeout() else { return Ok(Arrival::Nothing) };
        let deadline = self.clock + timeout;
        loop {
            if let Some(output) = take_due(&mut self.outputs, self.clock) {
                return Ok(Arrival::Message(Message { actions: [output].into(), bytes: Vec::new() }));
            } else if self.clock >= deadline {
                return Ok(Arrival::Nothing);
            }
            self.tick();
        }
    }
}

/// The reply to `ask` is a `then`, a state or a count; the heartbeat and `add` may have channels of their own.
fn model(random: &mut Random, plan: &Plan) -> String {
    let [beat_channel, add_channel] = [1, 2].map(|own| if random.random_bool(0.4) { own } else { 0 });
    let beat = match plan.beat {
        None => "",
        Some(_) if plan.counts_beats => "beat!(beats + 1) { beats += 1 }",
        Some(_) => ["beat!(0)", "beat!(_)"][random.random_range(0..2)],
    };
    let (ask, busy) = match random.random_range(0..3) {
        0 => ("ask? then answer!", String::new()),
        1 => ("ask? -> Busy", format!("state Busy {{ answer! -> Up  {beat} }}")),
        _ => ("ask? { owed += 1 }  answer! if owed > 0 { owed -= 1 }", String::new()),
    };
    format!(
        "input ask on 0, get on 0, add on {add_channel}
        output answer on 0, value(n: int) on 0, beat(n: int) on {beat_channel}
        var count = 0  var owed = 0  var beats = 0
        state Up {{ {ask}  get? then value!(count)  add? {{ count = (count + 1) % 3 }}  {beat} }}
        {busy}"
    )
}

/// The verdict, and how many requests the system has read.
fn play(model: &Machine, plan: &Plan, seed: u64) -> (Verdict, u64) {
    let (requests, mut random) = (Cell::new(0), Random::seed_from_u64(seed));
    let pipes = vec![VecDeque::new(); model.alphabet().channels().len()];
    let service = Service {
        model,
        plan: plan.clone(),
        random: Random::seed_from_u64(seed),
        clock: Duration::ZERO,
        ready_at: Duration::ZERO,
        next_beat: Duration::ZERO,
        inputs: pipes.clone(),
        outputs: pipes,
        count: 0,
        beats: 0,
        starts: 0,
        requests: &requests,
    };
    let judge = Judge::with_coverage(model, Assumption::Queued, MAX_READINGS, Coverage::new(model)).unwrap();
    let mut session = Session::new(
        Box::new(service),
        judge,
        Waits::new(50 * MS, None, 10_000 * MS),
        seed,
        Default::default(),
    );
    let stops = match seed % 4 {
        0 => Stops { steps: Some(random.random_range(8..80)), ..Stops::default() },
        1 => Stops { coverage: Some(100.0), steps: Some(120), ..Stops::default() },
        2 => Stops { time: Some(MS), steps: Some(120), ..Stops::default() },
        _ => Stops { script: true, ..Stops::default() },
    };
    let mut word = || {
        let inputs = (0..random.random_range(1..6)).map(|_| ActionId(random.random_range(0..3)));
        let inputs: Vec<_> = inputs.collect();
        Ok(inputs.into_iter().map(|id| Action::new(id, &[])).collect())
    };
    let words: Vec<_> = (0..if plan.reset == Reset::None { 1 } else { 4 }).map(|_| word()).collect();
    let mut strategy: Box<dyn Strategy> = match seed % 8 {
        3 | 7 => Box::new(InputSequences::new(words.into_iter())),
        0 | 2 => Box::new(Walk::new(model, seed, 4)),
        _ => Box::new(Explorer::new(model, seed, 1 + seed as usize % 3)),
    };
    let run_length = (plan.reset != Reset::None).then_some(if stops.script { usize::MAX } else { 25 });
    let summary = Campaign { stops, run_length }.run(&mut session, &mut *strategy, &mut |_, _| {});
    let verdict = summary.unwrap_or_else(|problem| panic!("seed {seed}: {problem}")).verdict;
    // A bound can end the test before its first input.
    (
        if session.counts.inputs == 0 && verdict == Verdict::Inconclusive { Verdict::Pass } else { verdict },
        requests.get(),
    )
}

#[test]
fn no_faulty_system_passes_and_no_correct_one_fails() {
    let mut caught: HashMap<(Fault, Verdict), u32> = HashMap::new();
    for seed in 0..128 {
        let random = &mut Random::seed_from_u64(seed);
        let beat = random.random_bool(0.6).then(|| random.random_range(60..300) * MS);
        let mut plan = Plan {
            fault: None,
            reset: [Reset::Restart, Reset::Reconnect, Reset::Line, Reset::None][seed as usize / 8 % 4],
            start: [0, 0, 600, 1_200][random.random_range(0..4)] * MS,
            delay: [0, 10, 100][random.random_range(0..3)] * MS,
            beat,
            counts_beats: random.random_bool(0.3),
        };
        let text = model(random, &plan);
        let model = machine(&text);
        let (verdict, requests) = play(&model, &plan, seed);
        assert_eq!(verdict, Verdict::Pass, "seed {seed}: {plan:?}\n{text}");

        let fault = [Fault::Hangs, Fault::DropsReply, Fault::Crashes, Fault::TalksNonsense]
            [random.random_range(0..4)];
        let at = if random.random_bool(0.6) { requests } else { random.random_range(0..=requests) }.max(1);
        plan.fault = Some((fault, at));
        let (verdict, requests) = play(&model, &plan, seed);
        assert_eq!(verdict != Verdict::Pass, requests >= at, "seed {seed}: {verdict} for {plan:?}\n{text}");
        *caught.entry((fault, verdict)).or_default() += 1;
    }
    for fault in [Fault::Hangs, Fault::DropsReply, Fault::Crashes, Fault::TalksNonsense] {
        assert!(caught[&(fault, Verdict::Fail)] > 8, "{caught:?}");
    }
    assert!(caught[&(Fault::Hangs, Verdict::Inconclusive)] > 0, "{caught:?}");
}
