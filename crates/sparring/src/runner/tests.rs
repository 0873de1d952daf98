//! The runner against simulated channels, on a simulated clock.

mod verdicts;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use sparring_engine::coverage::Coverage;
use sparring_engine::finite::{Finite, Limits};
use sparring_engine::game::Arena;
use sparring_engine::judge::MAX_READINGS;
use sparring_engine::player::{Player, Turn};
use sparring_engine::strategy::script::{Cue, Ending, Line, Script};
use sparring_engine::strategy::{Explorer, Timing};
use sparring_engine::suspension::Suspension;
use sparring_engine::testcase::{Builder, Execution, SavedSuite, cover};
use sparring_engine::{Assumption, Judge, Verdict};
use sparring_frontends::lang::{Machine, compile};
use sparring_io::Result;
use sparring_model::wire::Message;
use sparring_model::{Action, ActionId, Model, Random};

use super::campaign::{Campaign, Stops};
use super::{Counts, Progress, Session, Waits};
use crate::adapter::{Adapter, Arrival, Readiness, Wait};
use crate::saved::test_cases::ExplicitFile;

const MS: Duration = Duration::from_millis(1);

type Pipes = Vec<VecDeque<(Duration, Action)>>;

/// A system that thinks once a millisecond, behind channels that delay each message.
struct SlowChannels<'m> {
    player: Player<'m>,
    delay: std::ops::RangeInclusive<Duration>,
    clock: Duration,
    inputs: Pipes,
    outputs: Pipes,
}

impl SlowChannels<'_> {
    fn post(&mut self, action: Action, is_input: bool) {
        let due = self.clock + self.player.chooser.random.random_range(self.delay.clone());
        let channel = self.player.model().alphabet().channel(&action);
        let pipes = if is_input { &mut self.inputs } else { &mut self.outputs };
        pipes[channel].push_back((due, action));
    }
}

fn take_due(pipes: &mut Pipes, now: Duration) -> Option<Action> {
    pipes
        .iter_mut()
        .find(|pipe| pipe.front().is_some_and(|(due, _)| *due <= now))?
        .pop_front()
        .map(|(_, action)| action)
}

impl Adapter for SlowChannels<'_> {
    fn now(&self) -> Duration {
        self.clock
    }

    fn reset(&mut self, _: Duration) -> Result<Readiness> {
        self.player.reset();
        self.inputs.iter_mut().chain(&mut self.outputs).for_each(VecDeque::clear);
        Ok(Readiness::Ready)
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        self.post(input.clone(), true);
        Ok(Vec::new())
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        let Some(timeout) = wait.timeout() else { return Ok(Arrival::Nothing) };
        let deadline = self.clock + timeout;
        loop {
            if let Some(output) = take_due(&mut self.outputs, self.clock) {
                return Ok(Arrival::Message(Message { actions: [output].into(), bytes: Vec::new() }));
            }
            if self.clock >= deadline {
                return Ok(Arrival::Nothing);
            }
            self.clock += MS;
            while let Some(input) = take_due(&mut self.inputs, self.clock) {
                self.player.give(input);
            }
            // A pipe holds only so much, so a system that always has more to say must wait.
            if self.outputs.iter().map(VecDeque::len).sum::<usize>() < 4
                && let Turn::Said(output) = self.player.turn()?
            {
                self.post(output, false);
            }
        }
    }
}

fn machine(text: &str) -> Machine {
    Machine::new(Arc::new(compile(Path::new("m.spar"), text.to_owned()).unwrap()), &[]).unwrap()
}

fn session<'m>(
    model: &'m dyn Model,
    system: &'m Machine,
    assumption: Assumption,
    delay: [u32; 2],
    seed: u64,
) -> Session<'m> {
    let pipes = vec![VecDeque::new(); system.alphabet().channels().len()];
    let (player, delay) = (Player::new(system, seed), delay[0] * MS..=delay[1] * MS);
    let adapter =
        SlowChannels { player, delay, clock: Duration::ZERO, inputs: pipes.clone(), outputs: pipes };
    let judge = Judge::with_coverage(model, assumption, MAX_READINGS, Coverage::new(model)).unwrap();
    Session::new(
        Box::new(adapter),
        judge,
        Waits::new(50 * MS, None, Duration::ZERO),
        seed,
        Default::default(),
    )
}

fn test(
    model: &Machine,
    system: &Machine,
    assumption: Assumption,
    delay: [u32; 2],
    seed: u64,
) -> (Verdict, Counts, Duration) {
    let mut session = session(model, system, assumption, delay, seed);
    let mut strategy = Explorer::new(model, seed, if assumption == Assumption::Queued { 4 } else { 1 });
    let campaign = Campaign { stops: Stops { steps: Some(200), ..Stops::default() }, run_length: Some(100) };
    let summary = campaign
        .run(&mut session, &mut strategy, &mut |_, _| {})
        .unwrap_or_else(|problem| panic!("seed {seed}: {problem}"));
    (summary.verdict, session.counts, session.records.last().map_or(Duration::ZERO, |last| last.at))
}

fn random_model(random: &mut Random) -> String {
    let (states, channels) = (random.random_range(1..=4), random.random_range(1..=3));
    let mut text: String =
        (0..3).map(|n| format!("input a{n} on {0}  output x{n} on {0}\n", n % channels)).collect();
    for state in 0..states {
        text += &format!("state S{state} {{\n");
        for _ in 0..random.random_range(1..=5) {
            let [a, x, y] = [0; 3].map(|_| random.random_range(0..3));
            let target = random.random_range(0..states);
            text += &match random.random_range(0..10) {
                0..=1 => format!("a{a}? -> S{target}\n"),
                2..=4 => format!("a{a}? then x{x}! -> S{target}\n"),
                5 => format!("a{a}? then x{x}! then x{y}! -> S{target}\n"),
                6..=7 => format!("x{x}! -> S{target}\n"),
                8 => format!("tau -> S{target}\n"),
                _ => "quiet\n".to_owned(),
            };
        }
        text += "}\n";
    }
    text
}

#[test]
fn a_correct_system_behind_slow_channels_never_fails_under_queued() {
    let (mut races, mut late, mut classical_alarms) = (0, 0, 0);
    for seed in 0..200 {
        let text = random_model(&mut Random::seed_from_u64(seed));
        let model = machine(&text);
        // Up to 200 ms there and back: four times `--quiet-after`, and within the patience.
        let delay = [0, [1, 10, 100][seed as usize % 3]];
        let (verdict, counts, _) = test(&model, &model, Assumption::Queued, delay, seed);
        assert_ne!(verdict, Verdict::Fail, "seed {seed}\n{text}");
        assert_eq!(counts.events(), 200, "seed {seed}");
        races += counts.races;
        late += counts.late;
        classical_alarms +=
            u32::from(test(&model, &model, Assumption::InputEager, delay, seed).0 == Verdict::Fail);
    }
    assert!(
        races > 2_000 && late > 3 && classical_alarms > 15,
        "{races} races, {late} late, {classical_alarms} alarms"
    );
}

#[test]
fn a_saved_test_never_fails_a_conforming_system_behind_slow_channels() {
    let mut tally = [0; 3];
    for seed in 0..300 {
        let text = random_model(&mut Random::seed_from_u64(seed));
        let model = machine(&text);
        let finite = Finite::exact(&model, Limits { states: 1_000, values: 1 }).unwrap();
        let suspension = Suspension::complete(&finite.automaton, 10_000).unwrap();
        let assumption = Assumption::GAMES[seed as usize % 5];
        let mut builder = Builder::new(Arena::new(&suspension, assumption), 100_000);
        cover(&mut builder, &finite, false, 1).unwrap();
        let file = ExplicitFile {
            saved: SavedSuite::new(builder, &finite, None, assumption),
            model: None,
            set: Vec::new(),
        };
        let mut json = Vec::new();
        file.write(&mut json).unwrap();
        let saved =
            ExplicitFile::parse(Path::new("suite.json"), str::from_utf8(&json).unwrap()).unwrap().saved;

        let mut session =
            session(&saved.oracle, &model, Assumption::Queued, [0, [1, 10, 100][seed as usize % 3]], seed);
        for (test, timing) in
            saved.suite.tests.iter().flat_map(|test| [Timing::Now, Timing::AtOutput].map(|each| (test, each)))
        {
            let mut execution = Execution::new(&saved, test.start, Assumption::Queued, timing);
            assert_ne!(session.play(&mut execution).unwrap(), Progress::Failed, "seed {seed}\n{text}");
            tally[usize::from(execution.has_passed(&session.judge))] += 1;
        }
        tally[2] += session.counts.races;
    }
    let [inconclusive, passed, races] = tally;
    assert!(passed > inconclusive && races > 500, "{tally:?}");
}

const ECHO: &str = "input a  output x  state S { a? then x! }";

#[test]
fn a_slow_answer_passes_within_the_patience_and_fails_past_it() {
    let echo = machine(ECHO);
    assert_eq!(test(&echo, &echo, Assumption::Queued, [200, 200], 1).0, Verdict::Pass);
    assert_eq!(test(&echo, &echo, Assumption::Queued, [400, 400], 1).0, Verdict::Fail);
    let patient = machine(&ECHO.replace("output x", "output x within 1s"));
    assert_eq!(test(&patient, &patient, Assumption::Queued, [400, 400], 1).0, Verdict::Pass);
}

#[test]
fn a_late_output_raises_the_timeout_and_is_no_failure() {
    let model = machine("input a  output x  state S { a? then x! -> T  a? -> T }  state T {}");
    let system = machine("input a  output x  state S { a? then x! -> T }  state T {}");
    let mut session = session(&model, &system, Assumption::Queued, [40, 40], 1);
    let lines = [Line::new(Cue::Answered, Action::new(ActionId(0), &[]))];
    let mut script = Script::new(&lines, Ending::Silence, 8);
    assert_eq!(session.play(&mut script).unwrap(), Progress::Finished);
    assert_eq!(session.counts.silences, 1);
    assert_eq!(session.observe(1, &mut script).unwrap(), Progress::Going);
    assert_eq!((session.counts.late, session.waits.quiet), (1, 120 * MS));
}

#[test]
fn no_input_costs_a_fixed_wait() {
    let echo = machine(ECHO);
    let (_, counts, last_run) = test(&echo, &echo, Assumption::Queued, [0, 0], 1);
    assert!(counts.silences <= 3 && last_run < 200 * MS, "{counts:?} in {last_run:?}");
}
