//! `sparring mutate`.

mod score;

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use sparring_engine::conformance::{self, Relation};
use sparring_engine::finite::{Finite, Limits};
use sparring_frontends::load::ModelFile;
use sparring_frontends::mutants::{self, Kind, Mutant};
use sparring_model::Model;
use sparring_model::diagnostic::clip;

use super::domain;
use super::tactics::Play;
use crate::cli::{Common, Loaded};
use crate::outcome::{Problem, Result, Status};
use crate::report::progress::ProgressLine;
use crate::report::{self, labelled};
use crate::store;
use score::Scorer;

const SHOWN: usize = 20;
/// Unless --max-states says otherwise, a larger model counts as not finite.
const LIMITS: Limits = Limits { states: 20_000, values: 256 };

#[derive(Args, Debug)]
#[command(after_help = "Examples:
  sparring mutate model.spar --out mutants
  sparring mutate spec.dot --score --strategy random --steps 5000
  sparring mutate spec.dot --tests suite.txt --kind extra-state")]
pub struct Options {
    model: PathBuf,
    /// The kinds of fault [default: all single ones that apply]
    #[arg(long, value_name = "KIND[,KIND…]", value_delimiter = ',', value_parser = kinds(), conflicts_with = "faults")]
    kind: Vec<Kind>,
    /// The most mutants of each kind
    #[arg(long, value_name = "N", default_value_t = 100, conflicts_with = "faults")]
    sample: usize,
    /// Write the mutants here, without those that conform
    #[arg(long, short, value_name = "DIR", conflicts_with = "faults")]
    out: Option<PathBuf>,
    /// Test each mutant as `sparring test` would, and count the inputs until it fails
    #[arg(long)]
    score: bool,
    /// Give each of those tests this many events
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    #[command(flatten)]
    play: Play,
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name))
        .try_map(|name| Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("unknown"))
}

struct Case {
    description: String,
    /// `None` where that is unknown.
    conforms: Option<bool>,
    /// The inputs until it failed.
    killed_after: Option<u64>,
    /// Why it could not be tested.
    error: Option<String>,
    file: Option<PathBuf>,
}

struct Group {
    name: &'static str,
    is_all: bool,
    cases: Vec<Case>,
}

struct Examiner<'a> {
    model: &'a dyn Model,
    /// `None` if conformance cannot be decided.
    limits: Option<Limits>,
    scorer: Option<Scorer<'a>>,
}

impl Examiner<'_> {
    fn examine(&mut self, description: String, mutant: sparring_model::Result<Loaded>) -> Result<Case> {
        let mut case = Case { description, conforms: None, killed_after: None, error: None, file: None };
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

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let common = &Common { seed: Some(common.seed()), ..common.clone() };
    let file = common.open(&options.model)?;
    let (model, _) = common.bind(&file, None)?;
    if let Some(kind) = options.kind.iter().find(|kind| !kind.applies_to(&file)) {
        let only = if matches!(file, ModelFile::Automaton(_)) { ".spar models" } else { "automata" };
        return Err(Problem::usage(format!("--kind {} is only for {only}", kind.name())));
    }
    let limits = if common.max_states.is_some() || model.capabilities().automaton.is_some() {
        common.limits()
    } else {
        LIMITS
    };
    let is_scored = options.score || options.steps.is_some() || options.play.is_chosen();
    let scorer =
        is_scored.then(|| Scorer::new(&file, &*model, &options.play, options.steps, common)).transpose()?;
    let mut examiner = Examiner {
        model: &*model,
        limits: (!model.alphabet().has_cubes && Finite::exact(&*model, limits).is_ok()).then_some(limits),
        scorer,
    };
    options.out.as_deref().map(store::create_folder).transpose()?;
    let (mut groups, mut line) = (Vec::new(), ProgressLine::unless(false));
    if options.play.faults.is_empty() {
        let usual =
            Kind::ALL.into_iter().filter(|kind| kind.applies_to(&file) && *kind != Kind::Double).collect();
        let kinds: Vec<Kind> = if options.kind.is_empty() { usual } else { options.kind.clone() };
        for (kind, sample) in kinds.iter().zip(mutants::draw(&file, &kinds, options.sample, common.seed())?) {
            let mut cases = Vec::new();
            for (mutant, number) in sample.mutants.iter().zip(1..) {
                line.update(|| format!("{}: {number} of {}", kind.name(), sample.mutants.len()));
                let case = examiner.examine(mutant.description.clone(), mutant.instantiate(&common.set))?;
                let out =
                    options.out.as_ref().filter(|_| case.conforms != Some(true) && case.error.is_none());
                cases.push(Case {
                    file: out
                        .map(|out| write(mutant, &out.join(format!("{}-{number}", kind.name()))))
                        .transpose()?,
                    ..case
                });
            }
            groups.push(Group { name: kind.name(), is_all: sample.is_all, cases });
        }
    } else {
        let domain = domain::given(&options.play.faults, common)?;
        let cases = domain
            .names
            .into_iter()
            .zip(domain.models)
            .map(|(name, model)| examiner.examine(name, Ok(model)));
        groups.push(Group { name: "given", is_all: true, cases: cases.collect::<Result<_>>()? });
    }
    drop(line);
    if common.json {
        print_json(&groups, is_scored, common.seed())
    } else {
        print(&groups, is_scored, options, common.seed())
    }
    Ok(Status::Done)
}

fn write(mutant: &Mutant, stem: &Path) -> Result<PathBuf> {
    let path = stem.with_extension(mutant.extension());
    store::write(&path, |out| mutant.write(out))?;
    Ok(path)
}

impl Case {
    fn has_survived(&self) -> bool {
        self.killed_after.is_none() && self.error.is_none() && self.conforms != Some(true)
    }
}

impl Group {
    fn count(&self, test: impl Fn(&Case) -> bool) -> usize {
        self.cases.iter().filter(|case| test(case)).count()
    }

    /// The mean, the median and the most, of the inputs until a mutant failed.
    fn inputs(&self) -> Option<(f64, u64, u64)> {
        let mut inputs: Vec<u64> = self.cases.iter().filter_map(|case| case.killed_after).collect();
        inputs.sort_unstable();
        let most = *inputs.last()?;
        Some((inputs.iter().sum::<u64>() as f64 / inputs.len() as f64, inputs[inputs.len() / 2], most))
    }
}

fn print_json(groups: &[Group], is_scored: bool, seed: u64) {
    let kinds = groups.iter().map(|group| {
        json!({
            "kind": group.name,
            "mutants": group.cases.len(),
            "all": group.is_all,
            "conforming": group.count(|case| case.conforms == Some(true)),
            "undecided": group.count(|case| case.conforms.is_none()),
            "killed": is_scored.then(|| group.count(|case| case.killed_after.is_some())),
            "survived": is_scored.then(|| group.count(Case::has_survived)),
            "inputs": group.inputs().map(|(mean, median, most)| json!({ "mean": mean, "median": median, "most": most })),
        })
    });
    let cases = groups.iter().flat_map(|group| group.cases.iter().map(|case| {
        json!({ "kind": group.name, "description": case.description, "conforms": case.conforms, "killed_after": case.killed_after, "error": case.error, "file": case.file })
    }));
    report::json(
        &json!({ "seed": seed, "kinds": kinds.collect::<Vec<_>>(), "mutants": cases.collect::<Vec<_>>() }),
    );
}

fn print(groups: &[Group], is_scored: bool, options: &Options, seed: u64) {
    let heading =
        ["kind", "mutants", "conforming", "undecided", "killed", "survived", "mean inputs", "median", "most"]
            .map(str::to_owned);
    let rows = groups.iter().map(|group| {
        let counts = [
            |case: &Case| case.conforms == Some(true),
            |case: &Case| case.conforms.is_none(),
            |case: &Case| case.killed_after.is_some(),
            Case::has_survived,
        ];
        let inputs = group
            .inputs()
            .map(|(mean, median, most)| [format!("{mean:.1}"), median.to_string(), most.to_string()]);
        let first = [
            group.name.to_owned(),
            format!("{}{}", group.cases.len(), if group.is_all { "" } else { " (a sample)" }),
        ];
        [&first[..], &counts.map(|test| group.count(test).to_string()), &inputs.unwrap_or_default()].concat()
    });
    let rows = [heading.to_vec()]
        .into_iter()
        .chain(rows)
        .map(|row| row[..if is_scored { heading.len() } else { 4 }].to_vec());
    report::say(report::columns(&rows.collect::<Vec<_>>()));
    let list = |label: &str, text: &dyn Fn(&Case) -> Option<String>| {
        let mut lines: Vec<String> = groups
            .iter()
            .flat_map(|group| &group.cases)
            .filter_map(text)
            .map(|line| clip(&line, 200))
            .collect();
        if lines.len() > SHOWN {
            lines[SHOWN] = format!("and {} more, which --json lists", lines.len() - SHOWN);
            lines.truncate(SHOWN + 1);
        }
        (!lines.is_empty()).then(|| report::say(labelled(label, &lines.join("\n"))));
    };
    list("survived", &|case| (is_scored && case.has_survived()).then(|| case.description.clone()));
    list("not tested", &|case| Some(format!("{}: {}", case.description, case.error.as_ref()?)));
    options.out.iter().for_each(|out| report::say(labelled("saved", &out.display().to_string())));
    report::say(labelled("seed", &seed.to_string()));
}
