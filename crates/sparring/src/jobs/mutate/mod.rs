//! Makes faulty variants of a model, and scores a strategy or a suite on them.

mod score;

use std::path::PathBuf;

use serde::Serialize;
use sparring_engine::conformance::{self, Relation};
use sparring_engine::finite::{Finite, Limits};
use sparring_frontends::load::ModelFile;
use sparring_frontends::mutants::{self, Kind};
use sparring_io::{Problem, Result};
use sparring_model::Model;

use self::score::Scorer;
use crate::config::StrategyOptions;
use crate::context::{Context, Loaded, refuse_time};
use crate::jobs::faults;

/// Unless --max-states says otherwise, a larger model counts as not finite.
const LIMITS: Limits = Limits { states: 20_000, values: 256 };

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring mutate model.spar --out mutants
  sparring mutate spec.dot --score --strategy random --steps 5000
  sparring mutate spec.dot --tests suite.txt --kind extra-state")
)]
pub struct Options {
    pub model: PathBuf,
    /// The kinds of fault [default: all single ones that apply]
    #[cfg_attr(feature = "cli", arg(long, value_name = "KIND[,KIND…]", value_delimiter = ',', value_parser = kinds(), conflicts_with = "faults"))]
    pub kind: Vec<Kind>,
    /// The most mutants of each kind
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "N", default_value_t = 100, conflicts_with = "faults")
    )]
    pub sample: usize,
    /// Write the mutants here, without those that conform
    #[cfg_attr(feature = "cli", arg(long, short, value_name = "DIR", conflicts_with = "faults"))]
    pub out: Option<PathBuf>,
    /// Test each mutant as `sparring test` would, and count the inputs until it fails
    #[cfg_attr(feature = "cli", arg(long))]
    pub score: bool,
    /// Give each of those tests this many events
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub steps: Option<u64>,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub strategy: StrategyOptions,
}

#[cfg(feature = "cli")]
fn kinds() -> impl clap::builder::TypedValueParser<Value = Kind> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(Kind::ALL.map(Kind::name))
        .try_map(|name| Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("unknown"))
}

#[derive(Serialize)]
pub struct Mutated {
    pub seed: u64,
    pub kinds: Vec<Tally>,
    pub mutants: Vec<Case>,
    #[serde(skip)]
    pub is_scored: bool,
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

/// What became of one mutant.
#[derive(Default, Serialize)]
pub struct Case {
    pub kind: &'static str,
    pub description: String,
    /// `None` where that is unknown.
    pub conforms: Option<bool>,
    /// The inputs until it failed.
    pub killed_after: Option<u64>,
    /// Why it could not be tested.
    pub error: Option<String>,
    pub file: Option<String>,
}

/// The mutants of one kind.
#[derive(Serialize)]
pub struct Tally {
    pub kind: &'static str,
    pub mutants: usize,
    /// False for a sample.
    pub all: bool,
    pub conforming: usize,
    pub undecided: usize,
    pub killed: Option<usize>,
    pub survived: Option<usize>,
    pub inputs: Option<InputsToKill>,
}

#[derive(Serialize)]
pub struct InputsToKill {
    pub mean: f64,
    pub median: u64,
    pub most: u64,
}

struct Analyser<'a> {
    model: &'a dyn Model,
    /// `None` if conformance cannot be decided.
    limits: Option<Limits>,
    scorer: Option<Scorer<'a>>,
}

impl Analyser<'_> {
    fn analyse(
        &mut self,
        kind: &'static str,
        description: String,
        mutant: sparring_model::Result<Loaded>,
    ) -> Result<Case> {
        let mut case = Case { kind, description, ..Case::default() };
        let outcome = mutant.map_err(Problem::from).and_then(|mutant| {
            case.killed_after =
                self.scorer.as_mut().map(|scorer| scorer.inputs_to_kill(&*mutant)).transpose()?.flatten();
            let conforms = |limits| {
                conformance::check(&*mutant, self.model, Relation::Ioco, limits)
                    .ok()
                    .map(|found| found.is_none())
            };
            case.conforms =
                if case.killed_after.is_some() { Some(false) } else { self.limits.and_then(conforms) };
            Ok(())
        });
        match outcome {
            Err(Problem::Bad(error)) => Ok(Case { error: Some(error.summary().to_owned()), ..case }),
            outcome => outcome.map(|()| case),
        }
    }
}

pub fn run(options: &Options, context: &Context) -> Result<Mutated> {
    let context = &context.seeded();
    let file = context.open(&options.model)?;
    let (model, _) = context.bind(&file, None)?;
    refuse_time(&*model, "`mutate`")?;
    if let Some(kind) = options.kind.iter().find(|kind| !kind.applies_to(&file)) {
        let only = if matches!(file, ModelFile::Automaton(_)) { ".spar models" } else { "automata" };
        return Err(Problem::usage(format!("--kind {} is only for {only}", kind.name())));
    }
    let limits = if context.max_states.is_some() || model.capabilities().automaton.is_some() {
        context.limits()
    } else {
        LIMITS
    };
    let is_scored = options.score
        || options.steps.is_some()
        || options.strategy.strategy.is_some()
        || options.strategy.cover.is_some()
        || options.strategy.tests.is_some();
    let system = Default::default();
    let scorer = is_scored
        .then(|| Scorer::new(&file, &*model, &options.strategy, &system, options.steps, context))
        .transpose()?;
    let mut analyser = Analyser {
        model: &*model,
        limits: (!model.alphabet().has_cubes && Finite::exact(&*model, limits).is_ok()).then_some(limits),
        scorer,
    };
    options.out.as_deref().map(sparring_io::file::create_folder).transpose()?;
    let (seed, folder, mut line) = (context.seed(), options.out.clone(), context.progress());
    let mut result = Mutated { seed, kinds: Vec::new(), mutants: Vec::new(), is_scored, folder };
    if options.strategy.faults.is_empty() {
        let usual =
            Kind::ALL.into_iter().filter(|kind| kind.applies_to(&file) && *kind != Kind::Double).collect();
        let kinds: Vec<Kind> = if options.kind.is_empty() { usual } else { options.kind.clone() };
        for (kind, sample) in kinds.iter().zip(mutants::draw(&file, &kinds, options.sample, seed)?) {
            let mut cases = Vec::new();
            for (mutant, number) in sample.mutants.iter().zip(1..) {
                line.update(|| format!("{}: {number} of {}", kind.name(), sample.mutants.len()));
                let mut case = analyser.analyse(
                    kind.name(),
                    mutant.description.clone(),
                    mutant.instantiate(&context.set),
                )?;
                if let Some(out) =
                    options.out.as_ref().filter(|_| case.conforms != Some(true) && case.error.is_none())
                {
                    let path = out.join(format!("{}-{number}.{}", kind.name(), mutant.extension()));
                    context.emit(Some(&path), |out| mutant.write(out))?;
                    case.file = Some(path.display().to_string());
                }
                cases.push(case);
            }
            result.add(kind.name(), sample.is_all, cases);
        }
    } else {
        let domain = faults::given(&options.strategy.faults, context)?;
        let given = domain.names.into_iter().zip(domain.models);
        let cases = given.map(|(name, model)| analyser.analyse("given", name, Ok(model)));
        result.add("given", true, cases.collect::<Result<_>>()?);
    }
    Ok(result)
}

impl Case {
    pub fn has_survived(&self) -> bool {
        self.killed_after.is_none() && self.error.is_none() && self.conforms != Some(true)
    }
}

impl Mutated {
    fn add(&mut self, kind: &'static str, all: bool, cases: Vec<Case>) {
        let count = |test: fn(&Case) -> bool| cases.iter().filter(|case| test(case)).count();
        let mut inputs: Vec<u64> = cases.iter().filter_map(|case| case.killed_after).collect();
        inputs.sort_unstable();
        self.kinds.push(Tally {
            kind,
            mutants: cases.len(),
            all,
            conforming: count(|case| case.conforms == Some(true)),
            undecided: count(|case| case.conforms.is_none()),
            killed: self.is_scored.then_some(inputs.len()),
            survived: self.is_scored.then(|| count(Case::has_survived)),
            inputs: inputs.last().map(|&most| InputsToKill {
                mean: inputs.iter().sum::<u64>() as f64 / inputs.len() as f64,
                median: inputs[inputs.len() / 2],
                most,
            }),
        });
        self.mutants.extend(cases);
    }
}
