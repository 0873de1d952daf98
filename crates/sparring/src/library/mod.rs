//! The public library: a live test of a Rust value, from `cargo test`.

mod system;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use sparring_engine::Verdict as Judged;
use sparring_model::diagnostic::count;

pub use system::{Input, Outputs, System};

use crate::cli::Common;
use crate::commands::goal::GoalOptions;
use crate::commands::tactics::{Bout, Play};
use crate::outcome::Problem;
use crate::report::failure::{Diagnosis, table};
use crate::runner::campaign::{Campaign, Ended, RUN_LENGTH, Stops};
use crate::runner::{Session, Waits};
use crate::shrink::{Failure, shrink};
use crate::trace;
use system::InProcess;

const QUIET_AFTER: Duration = Duration::from_millis(50);
const SHRINK_TIME: Duration = Duration::from_secs(20);

/// A test of a [`System`] against a model file. Its settings are those of `sparring test`.
#[derive(Clone, Debug)]
pub struct Test {
    model: PathBuf,
    flags: Vec<String>,
    stops: Stops,
    quiet_after: Duration,
    is_synchronous: bool,
}

/// What a test has found out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// No fault was found, and the purpose was accepted if there is one.
    Pass,
    /// The system did what the model does not allow.
    Fail,
    /// Nothing went wrong, but it is no pass: no input was sent, a reply is still owed, the purpose was not
    /// reached, or every run met an input that the model does not specify.
    Inconclusive,
}

/// The result of a test. It displays as an explanation for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a report may hold a failure; call `assert_passed`"]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// Repeats the tester's choices, with [`Test::seed`].
    pub seed: u64,
    /// The inputs that were sent, up to the first failure.
    pub inputs: u64,
    /// How many of the model's transitions were covered, and how many it has.
    pub coverage: (usize, usize),
    /// The shrunk failing run, as events such as `?add(1)` and `!sum(1)`.
    pub trace: Option<Vec<String>>,
    text: String,
}

/// A bad model or setting, or a limit. It says nothing about the system.
#[derive(Clone)]
pub struct Error(String);

#[derive(Parser)]
struct Settings {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    play: Play,
    #[command(flatten)]
    goal: GoalOptions,
}

impl Test {
    /// For a model in any format that `sparring test` reads.
    pub fn new(model: impl AsRef<Path>) -> Test {
        Test {
            model: model.as_ref().to_owned(),
            flags: Vec::new(),
            stops: Stops::default(),
            quiet_after: QUIET_AFTER,
            is_synchronous: false,
        }
    }

    fn flag(mut self, name: &str, value: impl fmt::Display) -> Test {
        self.flags.push(format!("--{name}={value}"));
        self
    }

    /// Fixes the tester's choices. Without it, each run takes a new seed and reports it.
    pub fn seed(self, seed: u64) -> Test {
        self.flag("seed", seed)
    }

    /// Binds a parameter of the model.
    pub fn set(self, name: &str, value: impl fmt::Display) -> Test {
        self.flag("set", format_args!("{name}={value}"))
    }

    /// Takes one of the six assumptions about races, by its name. The default is `queued`.
    pub fn assume(self, assumption: &str) -> Test {
        self.flag("assume", assumption)
    }

    /// Heads for this purpose of the model.
    pub fn purpose(self, name: &str) -> Test {
        self.flag("purpose", name)
    }

    /// Stops after this many events.
    pub fn steps(self, steps: u64) -> Test {
        Test { stops: Stops { steps: Some(steps), ..self.stops }, ..self }
    }

    /// Stops after this long.
    pub fn time(self, time: Duration) -> Test {
        Test { stops: Stops { time: Some(time), ..self.stops }, ..self }
    }

    /// The silence that counts as quiescence. The default is 50 ms.
    pub fn quiet_after(self, quiet_after: Duration) -> Test {
        Test { quiet_after, ..self }
    }

    /// Promises that the system only speaks inside a call from the test, so that no silence is waited for.
    pub fn synchronous(self) -> Test {
        Test { is_synchronous: true, ..self }
    }

    /// Runs the test. `start` makes a system in its initial state, once for each run.
    ///
    /// A panic in [`System::input`] is a failure of the system. One in `start` is passed on.
    pub fn run<S: System>(&self, start: impl FnMut(Outputs) -> S + Send) -> Result<Report, Error> {
        let arguments = ["sparring"].into_iter().chain(self.flags.iter().map(String::as_str));
        let parser = <Settings as clap::CommandFactory>::command()
            .args_override_self(true)
            .try_get_matches_from(arguments);
        let settings =
            parser.and_then(|matches| <Settings as clap::FromArgMatches>::from_arg_matches(&matches));
        let settings = settings
            .map_err(|error| Error(error.to_string().split("\n\n").next().unwrap_or_default().to_owned()))?;
        let result = std::thread::scope(|scope| {
            let worker = std::thread::Builder::new()
                .stack_size(crate::STACK)
                .spawn_scoped(scope, || self.play(&settings, start));
            let worker = worker.map_err(|error| Problem::usage(format!("cannot start a thread: {error}")))?;
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        result.map_err(|problem| Error(problem.error().render(false)))
    }

    fn play<S: System>(
        &self,
        Settings { common, play, goal }: &Settings,
        start: impl FnMut(Outputs) -> S,
    ) -> Result<Report, Problem> {
        let common = &Common { seed: Some(common.seed()), ..common.clone() };
        let file = goal.open(common, &self.model)?;
        let ((model, _), seed) = (common.bind(&file, None)?, common.seed());
        let goal = goal.resolve(&file, &*model)?;
        let stops = Stops { goal: goal.is_some(), ..self.stops };
        let domain = play.domain(&file, &*model, common, stops)?;
        let bout = Bout {
            model: &*model,
            goal: goal.as_ref(),
            domain: domain.as_ref(),
            stops,
            can_reset: true,
            is_manual: false,
        };
        play.with_strategy(bout, common, |model, strategy| {
            let adapter = Box::new(InProcess::new(model.alphabet(), start, self.is_synchronous));
            let waits = Waits::new(self.quiet_after.max(Duration::from_micros(1)), None, Duration::ZERO);
            let mut session =
                Session::new(adapter, common.judge_with(model, play.coverage(model))?, waits, seed);
            let mut summary = Campaign { stops, run_length: Some(RUN_LENGTH as usize) }.run(
                &mut session,
                strategy,
                &mut |_, _| {},
            )?;
            if crate::commands::test::allows_anything(&file)? {
                summary.note_that_anything_goes();
            }
            let (inputs, coverage) = (session.counts.inputs, session.judge.coverage.progress());
            let (verdict, text, trace) = match summary.verdict {
                _ if summary.ended == Ended::Failure => {
                    let original = Failure::of(&mut session);
                    let failure = shrink(&mut session, original, SHRINK_TIME, &mut |_| {}).failure;
                    let diagnosis = Diagnosis::of(&session.judge, &failure.records)?;
                    let events = table(model.alphabet(), &failure.records, true);
                    let text = format!(
                        "{}\n\n{events}\n{}{}",
                        diagnosis.headline,
                        diagnosis.details(),
                        failure.remarks.join("\n")
                    );
                    (Verdict::Fail, text, Some(trace::texts(model.alphabet(), &failure.records)))
                }
                Judged::Pass => (Verdict::Pass, "no fault found".to_owned(), None),
                _ => (
                    Verdict::Inconclusive,
                    summary
                        .shortfall
                        .or(summary.first_inconclusive)
                        .or(strategy.obstacle())
                        .unwrap_or_else(|| "the purpose is not reached".to_owned()),
                    None,
                ),
            };
            let played = format!(
                "{}, with seed {seed}; {} of {} covered",
                count(inputs, "input"),
                coverage.0,
                count(coverage.1, "transition")
            );
            let text = format!("{verdict:?}: {}\n{played}", anstream::adapter::strip_str(text.trim_end()));
            Ok(Report { verdict, seed, inputs, coverage, trace, text })
        })
    }
}

impl Report {
    /// Panics with the explanation, unless the verdict is [`Verdict::Pass`].
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict == Verdict::Pass, "{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Like `Display`, since this is what `unwrap` and `?` in a test show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.0)
    }
}

impl std::error::Error for Error {}
