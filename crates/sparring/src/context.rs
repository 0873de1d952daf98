//! All that one job shares: its common options, its host, its solver, and the files that it has read.

use std::io::{self, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use sparring_engine::coverage::Share;
use sparring_engine::finite::Limits;
use sparring_engine::judge::{MAX_READINGS, SLACK};
use sparring_engine::{Assumption, Judge};
use sparring_frontends::lang;
use sparring_frontends::load::ModelFile;
use sparring_frontends::reader::Directions;
use sparring_io::process::Launcher;
use sparring_io::{Cancel, Problem, Result, file, platform};
use sparring_model::model::clock;
use sparring_model::solve::Solver;
use sparring_model::{Diagnostic, Model};

use crate::config::{CommonOptions, parse};
use crate::host::{Host, ProgressLine};
use crate::solver;
use crate::text::labelled;
use crate::trace::{Header, Judging};

const MAX_STATES: usize = 1_000_000;
/// The most values of one transition in one state that are unfolded.
const MAX_VALUES: usize = 100_000;
const SOLVER_TIMEOUT: Duration = Duration::from_secs(2);
/// Room for the deepest evaluation that the language's limits allow, also in a build without optimisation.
const STACK: usize = 128 << 20;

pub type Loaded = Arc<dyn Model>;

/// Who runs a test, for the failures that it keeps.
#[derive(Clone, Debug, Default)]
pub struct Home {
    /// Where they go unless the user says otherwise. `None` drops them.
    pub folder: Option<PathBuf>,
    /// What tells tests of one model apart besides their options, and the exact place of the call.
    pub owner: String,
    pub call: String,
}

/// Its clones belong to the same job.
#[derive(Clone)]
pub struct Context {
    options: CommonOptions,
    assumed: Option<Assumption>,
    pub shard: Option<Share>,
    /// From 1, among jobs that run side by side.
    pub job: Option<u32>,
    /// Whether the host takes the result as JSON, so that no other document may go to its output.
    pub json: bool,
    pub home: Home,
    /// Whether the user has fixed the tester's choices, so that no earlier test may have a say in them.
    pub is_repeatable: bool,
    pub host: Arc<dyn Host>,
    pub cancel: Cancel,
    solver: Arc<OnceLock<Arc<Solver>>>,
    planning_deadline: Arc<OnceLock<Instant>>,
    files_read: Arc<Mutex<Vec<PathBuf>>>,
}

impl Deref for Context {
    type Target = CommonOptions;

    fn deref(&self) -> &CommonOptions {
        &self.options
    }
}

/// Runs `job` on a thread with the stack that models need. A panic is passed on.
pub fn on_large_stack<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, job);
        let worker = worker.map_err(|error| Problem::usage(format!("cannot start a thread: {error}")))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Context {
    pub fn new(options: CommonOptions, host: Arc<dyn Host>, cancel: Cancel) -> Result<Context> {
        let assumed = options.assume.as_deref().map(str::parse).transpose().map_err(Problem::usage)?;
        let (solver, planning_deadline, files_read) = Default::default();
        let (shard, job, json, home) = Default::default();
        Ok(Context {
            is_repeatable: options.seed.is_some(),
            home,
            options,
            assumed,
            shard,
            job,
            json,
            host,
            cancel,
            solver,
            planning_deadline,
            files_read,
        })
    }

    pub fn warn(&self, warning: &Diagnostic) {
        self.host.warn(warning);
    }

    pub fn note(&self, text: &str) {
        self.host.note(&labelled("note", text));
    }

    pub fn progress(&self) -> ProgressLine {
        ProgressLine::new(self.host.progress())
    }

    /// For the processes of one system.
    pub fn launcher(&self) -> Launcher {
        self.job
            .iter()
            .fold(Launcher::default(), |launcher, job| launcher.with("SPARRING_JOB", job.to_string()))
    }

    /// A fresh seed is short, so that it is easy to type again.
    pub fn seed(&self) -> u64 {
        use std::hash::BuildHasher;
        self.options.seed.unwrap_or_else(|| std::hash::RandomState::new().hash_one(0) % 1_000_000)
    }

    pub fn with_seed(&self, seed: u64) -> Context {
        Context { options: CommonOptions { seed: Some(seed), ..self.options.clone() }, ..self.clone() }
    }

    /// With one seed from now on.
    pub fn seeded(&self) -> Context {
        self.with_seed(self.seed())
    }

    pub fn with_settings(&self, set: Vec<(String, String)>) -> Context {
        Context { options: CommonOptions { set, ..self.options.clone() }, ..self.clone() }
    }

    /// The assumption, if one was asked for.
    pub fn assumed(&self) -> Option<Assumption> {
        self.assumed
    }

    pub fn assumption(&self) -> Assumption {
        self.assumed.unwrap_or_default()
    }

    /// For the analyses that need all of a model.
    pub fn limits(&self) -> Limits {
        let states = self.max_states.unwrap_or(MAX_STATES);
        Limits { states, values: states.min(MAX_VALUES) }
    }

    pub fn judging(&self) -> Judging {
        Judging {
            assumption: self.assumption(),
            max_readings: self.max_readings.unwrap_or(MAX_READINGS),
            slack: self.slack.unwrap_or(SLACK),
            anywhere: self.start_anywhere.then(|| self.limits()),
        }
    }

    pub fn judge<'m>(&self, model: &'m dyn Model) -> Result<Judge<'m>> {
        Ok(self.judging().judge(model, Default::default())?)
    }

    /// The solver's planning ends after this long. Only the first call of a job counts.
    pub fn limit_planning(&self, time: Duration) {
        self.planning_deadline.get_or_init(|| Instant::now() + time);
    }

    /// The options for compiling a model. All models of one job share its solver.
    pub fn language(&self) -> Result<lang::Options> {
        let solver = match self.solver.get() {
            Some(solver) => solver,
            None => {
                let timeout = self.solver_timeout.unwrap_or(SOLVER_TIMEOUT);
                let solver = solver::find(self.options.solver.as_deref(), timeout, &self.host, &self.cancel)?;
                let (cancel, deadline) = (self.cancel.clone(), self.planning_deadline.clone());
                let is_over = move || {
                    cancel.check().is_err()
                        || deadline.get().is_some_and(|deadline| Instant::now() >= *deadline)
                };
                self.solver.get_or_init(|| Arc::new(solver.planning_until(is_over)))
            }
        };
        Ok(lang::Options { solver: solver.clone(), settings: self.set.clone(), ..lang::Options::default() })
    }

    /// Reads a model file, and tells the host of its warnings.
    pub fn open(&self, path: &Path) -> Result<ModelFile> {
        self.open_with(path, &self.language()?)
    }

    pub fn open_with(&self, path: &Path, options: &lang::Options) -> Result<ModelFile> {
        let directions = Directions::new(self.inputs.as_deref(), self.outputs.as_deref())?;
        let file = ModelFile::open_with(self.reading(path), &directions, options)?;
        if let ModelFile::Program(program) = &file {
            program.source_names().for_each(|name| _ = self.reading(Path::new(name)));
        }
        file.warnings().iter().for_each(|warning| self.warn(warning));
        Ok(file)
    }

    /// Refuses a `--set` that names a parameter of none of `files`.
    pub fn check_settings(&self, files: &[&ModelFile]) -> Result<()> {
        let known: Vec<&str> = files.iter().flat_map(|file| file.parameters()).collect();
        let Some((name, _)) = self.set.iter().find(|(name, _)| !known.contains(&name.as_str())) else {
            return Ok(());
        };
        Err(Diagnostic::error(format!("--set {name}: the model has no such parameter"))
            .suggest(name, known)
            .into())
    }

    /// One model, and perhaps a second that shares its settings.
    pub fn load_with(&self, path: &Path, other: Option<&Path>) -> Result<(Loaded, Option<Loaded>)> {
        self.bind(&self.open(path)?, other)
    }

    pub fn bind(&self, file: &ModelFile, other: Option<&Path>) -> Result<(Loaded, Option<Loaded>)> {
        let other = other.map(|other| self.open(other)).transpose()?;
        self.check_settings(&[file].into_iter().chain(&other).collect::<Vec<_>>())?;
        Ok((file.instantiate(&self.set)?, other.map(|other| other.instantiate(&self.set)).transpose()?))
    }

    pub fn load(&self, path: &Path) -> Result<Loaded> {
        Ok(self.load_with(path, None)?.0)
    }

    /// With those hidden actions as outputs that are among `reveal`.
    pub fn load_revealing(&self, path: &Path, reveal: Vec<String>) -> Result<Loaded> {
        Ok(self.bind(&self.open_with(path, &lang::Options { reveal, ..self.language()? })?, None)?.0)
    }

    /// Notes that the job reads `path`, so that it will not write over it.
    pub fn reading<'p>(&self, path: &'p Path) -> &'p Path {
        self.files_read.lock().unwrap_or_else(PoisonError::into_inner).push(path.to_owned());
        path
    }

    /// The file that the job has read and that `path` names too, if any.
    pub fn file_read_as(&self, path: &Path) -> Option<PathBuf> {
        let read = self.files_read.lock().unwrap_or_else(PoisonError::into_inner);
        read.iter().find(|own| platform::is_same_file(path, own)).cloned()
    }

    /// Writes a document to `path`, or else to the host's output.
    pub fn emit(
        &self,
        path: Option<&Path>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let Some(path) = path else { return self.host.output(Box::new(fill)) };
        self.check_out(Some(path), [])?;
        file::write(path, fill)
    }

    /// Refuses an `out` that the job has read, or is about to as one of `inputs`. [`Context::emit`] does so anyway,
    /// but only after the work, and after any complaint about the file's extension.
    pub fn check_out<'p>(
        &self,
        out: Option<&Path>,
        inputs: impl IntoIterator<Item = &'p PathBuf>,
    ) -> Result<()> {
        inputs.into_iter().for_each(|input| _ = self.reading(input));
        out.and_then(|out| self.file_read_as(out)).map_or(Ok(()), |input| {
            Err(Problem::usage(format!("--out would replace {}, which this command reads", input.display())))
        })
    }

    /// What a saved trace needs to know of these options.
    pub fn header(&self, model: &Path) -> Header {
        Header {
            model: Some(model.to_owned()),
            assume: Some(self.assumption().to_string()),
            set: self.set.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            anywhere: self.start_anywhere.then_some(true),
            slack: self.slack.map(|own| clock::micros(own) as u64),
            ..Header::default()
        }
    }

    /// With the options of a saved trace where the job has none of its own.
    pub fn or_saved(&self, header: &Header) -> Result<Context> {
        let bad = |reason: String| Diagnostic::error(format!("the trace has a bad header: {reason}"));
        let saved: Vec<(String, String)> =
            header.set.iter().map(|text| parse::setting(text)).collect::<Result<_, _>>().map_err(bad)?;
        let options = CommonOptions {
            set: [saved, self.set.clone()].concat(),
            inputs: self.inputs.clone().or(header.inputs.clone()),
            outputs: self.outputs.clone().or(header.outputs.clone()),
            seed: self.options.seed.or(header.seed),
            start_anywhere: self.start_anywhere || header.anywhere == Some(true),
            slack: self.slack.or(header.slack.map(Duration::from_micros)),
            ..self.options.clone()
        };
        let assumed = self.assumed.or(header.assume.as_deref().map(str::parse).transpose().map_err(bad)?);
        Ok(Context { options, assumed, ..self.clone() })
    }
}

/// For what needs an untimed model.
pub fn refuse_time(model: &dyn Model, what: &str) -> Result<()> {
    model.capabilities().clock.map_or(Ok(()), |_| Err(clock::refusal(what).into()))
}

/// For what compares outputs by their names.
pub fn refuse_cubes(model: &dyn Model, what: &str) -> Result<()> {
    let error = || {
        Diagnostic::error(format!("{what} takes no KISS2 file whose outputs have `-` bits"))
            .help("`test`, `judge` and `suite` do")
    };
    if model.alphabet().has_cubes { Err(error().into()) } else { Ok(()) }
}
