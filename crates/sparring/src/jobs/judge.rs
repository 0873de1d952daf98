//! Judges a log of events.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;
use sparring_engine::judge::{MANY_CHANNELS, touches};
use sparring_engine::{Assumption, Judge, Verdict};
use sparring_frontends::lang;
use sparring_frontends::load::ModelFile;
use sparring_frontends::logs::Log;
use sparring_frontends::logs::jepsen::Layout;
use sparring_io::Result;
use sparring_model::log::{self, Entry};
use sparring_model::model::clock::Timestamp;
use sparring_model::text::Lines;
use sparring_model::{ChannelId, Diagnostic, Error, Event};

use crate::context::Context;
use crate::findings::{self, Conflict, Diagnosis, race_hint, tau_hint};
use crate::host::ProgressLine;
use crate::trace::Header;

/// How many events before the verdict are shown.
const CONTEXT: usize = 10;
/// A run of up to this many events is judged again for a hint.
const RECALLED: usize = 10_000;
/// Of a longer run, only the requests on the same data are read again to find a conflict, and at most this many entries.
const REREAD: usize = 200_000;
/// The most bytes of a pipe that are held in memory.
const MAX_KEPT: usize = 1 << 30;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring judge model.spar run.log
  sparring judge register.spar history.edn
  tail -f run.log | sparring judge model.spar -")
)]
pub struct Options {
    /// A model, in any format that `check` reads
    pub model: PathBuf,
    /// One event a line, plain or JSON, or a history of Jepsen; `-` is standard input
    #[cfg_attr(feature = "cli", arg(default_value = "-"))]
    pub log: PathBuf,
    /// The hidden actions that the system logs, or `none` [default: those that occur in the log]
    #[cfg_attr(feature = "cli", arg(long, value_name = "ACTION[,ACTION…]", value_delimiter = ','))]
    pub logged: Option<Vec<String>>,
    /// Write report.html, junit.xml and result.json here, and the requests that cannot be ordered as conflict.log
    #[cfg_attr(feature = "cli", arg(long, short, value_name = "DIR"))]
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Judged {
    pub verdict: Verdict,
    /// Where the verdict was settled, and by which event.
    pub line: Option<usize>,
    pub event: Option<String>,
    pub events: u64,
    pub explanation: Option<Diagnosis>,
    /// A log of the few requests that cannot be ordered, if there is one.
    pub trace: Option<Vec<String>>,
    #[serde(serialize_with = "findings::paths")]
    pub files: Vec<PathBuf>,
    #[serde(skip)]
    pub log: String,
    #[serde(skip)]
    pub assumption: Assumption,
    /// The last events, each with its line.
    #[serde(skip)]
    pub recent: Vec<(usize, String)>,
}

impl Options {
    /// `kept` is the content of a log that cannot be read twice.
    fn lines<'a>(&self, kept: Option<&'a str>) -> Result<Lines<'a>> {
        let is_stdin = self.log == Path::new("-");
        let name = if is_stdin { "<stdin>".to_owned() } else { self.log.display().to_string() };
        Ok(match kept {
            Some(text) => Lines::new(&name, text.as_bytes())?,
            None if is_stdin => Lines::new(&name, std::io::stdin().lock())?,
            None => Lines::open(&self.log)?,
        })
    }

    /// The hidden actions that are to be checked as outputs. One that a log has at all must be there each time,
    /// since unseen steps could otherwise excuse nearly any order. This may have to read the log into `kept`.
    fn logged_actions(
        &self,
        file: &ModelFile,
        kept: &mut Option<String>,
        context: &Context,
    ) -> Result<Vec<String>> {
        let program = if let ModelFile::Program(program) = file { Some(program) } else { None };
        let hidden: Vec<&str> = (program.iter())
            .flat_map(|own| {
                own.composition()
                    .into_iter()
                    .flat_map(|all| &all.hidden)
                    .map(|id| own.alphabet().signature(*id))
            })
            .map(|signature| signature.name.as_str())
            .collect();
        if let Some(names) = &self.logged {
            if let Some(name) = names.iter().find(|name| *name != "none" && !hidden.contains(&name.as_str()))
            {
                let known = if hidden.is_empty() { "nothing".to_owned() } else { hidden.join(", ") };
                let error = Diagnostic::error(format!("--logged: `{name}` is no hidden action"));
                return Err(error.help(format!("the model hides {known}")).into());
            }
            return Ok(names.clone());
        }
        let Some(alphabet) = program.filter(|_| !hidden.is_empty()).map(|own| own.alphabet()) else {
            return Ok(Vec::new());
        };
        if !self.log.is_file() {
            context.note("the log is read to its end first, for its hidden actions; --logged spares that");
            *kept = Some(self.lines(None)?.into_string(MAX_KEPT)?);
        }
        let (mut lines, mut found) = (self.lines(kept.as_deref())?, Vec::new());
        // A bad line is reported when the judge gets there.
        while let (true, Ok(Some(line))) = (found.len() < hidden.len(), lines.next_line()) {
            if let Ok(Some(Entry::Event(Event::Output(meanings)))) = log::parse_line(alphabet, &line)
                && !meanings[0].is_foreign()
                && let name = &alphabet.signature(meanings[0].id).name
                && hidden.contains(&name.as_str())
                && !found.contains(name)
            {
                found.push(name.clone());
            }
        }
        Ok(found)
    }
}

pub fn run(options: &Options, context: &Context) -> Result<Judged> {
    // A pipe cannot be read twice, so only a file's header can set options.
    let context = &if options.log.is_file() && Layout::detect(&mut options.lines(None)?)?.is_none() {
        context.or_saved(&Header::read(&options.log)?)?
    } else {
        context.clone()
    };
    let (mut file, mut kept) = (context.open(&options.model)?, None);
    let reveal = options.logged_actions(&file, &mut kept, context)?;
    if !reveal.is_empty() && matches!(file, ModelFile::Program(_)) {
        let program = sparring_frontends::load::compile_file(
            &options.model,
            &lang::Options { reveal, ..context.language()? },
        )?;
        file = ModelFile::Program(program.into());
    }
    let (model, _) = context.bind(&file, None)?;
    // Being ready for losses has a cost, so a log that can be read again is first judged without.
    let is_rereadable = options.log.is_file() || kept.is_some();
    // A search that meets a crash may hand the losses before it back to the readings.
    let mut expects_losses = !is_rereadable || model.capabilities().crashes.is_some();
    loop {
        let mut judge = context.judge(&*model)?;
        // Nobody has to choose safe inputs here, so guards are no reason to keep to the readings.
        if model.alphabet().channels().len() >= MANY_CHANNELS && !context.start_anywhere {
            judge = judge.by_orders()?;
        }
        if expects_losses {
            judge.expect_losses()?;
        }
        let again = || is_rereadable.then(|| options.lines(kept.as_deref())).transpose();
        match Reader::new(judge, context)?.read(options.lines(kept.as_deref())?, again)? {
            Some(judged) => return Ok(save(judged, options, context)),
            None => expects_losses = true,
        }
    }
}

/// A log that cannot be saved costs a warning, never the verdict.
fn save(mut judged: Judged, options: &Options, context: &Context) -> Judged {
    if let Some((folder, trace)) = options.out.as_ref().zip(judged.trace.as_ref()) {
        let path = folder.join("conflict.log");
        context.reading(&options.log);
        match context.emit(Some(&path), |out| trace.iter().try_for_each(|line| writeln!(out, "{line}"))) {
            Ok(()) => judged.files.push(path),
            Err(problem) => context.warn(&Diagnostic::warning(problem.error().summary())),
        }
    }
    judged
}

struct Reader<'m> {
    judge: Judge<'m>,
    /// It tells whether a race would explain a failure.
    lenient: Option<Judge<'m>>,
    /// The last events of this run, each with its line, and how many came before those.
    recent: VecDeque<(usize, Event)>,
    earlier: usize,
    /// For a model with time: those of the first events of this run.
    stamps: Vec<Timestamp>,
    /// Each with its line, and how many events of this run came before it.
    losses: Vec<(usize, ChannelId, usize)>,
    /// The earlier runs, and their events.
    runs: usize,
    finished: u64,
}

impl<'m> Reader<'m> {
    fn new(mut judge: Judge<'m>, context: &Context) -> Result<Reader<'m>> {
        let lenient = (judge.assumption() != Assumption::Queued)
            .then(|| judge.fresh(Assumption::Queued))
            .transpose()?;
        let (line, host) = (RefCell::new(None), context.host.clone());
        judge.watch_search(Rc::new(move |explained| {
            let mut line = line.borrow_mut();
            let line: &mut ProgressLine = line.get_or_insert_with(|| ProgressLine::new(host.progress()));
            line.update(|| {
                format!("searching for an order of the requests; {explained} events are explained")
            });
            Ok(())
        }));
        Ok(Reader {
            judge,
            lenient,
            recent: VecDeque::new(),
            earlier: 0,
            stamps: Vec::new(),
            losses: Vec::new(),
            runs: 0,
            finished: 0,
        })
    }

    /// `None` at a loss that the judge does not expect.
    fn read<'a>(
        mut self,
        lines: Lines,
        again: impl FnOnce() -> Result<Option<Lines<'a>>>,
    ) -> Result<Option<Judged>> {
        let name = lines.name().to_owned();
        let (mut log, mut last) = (Log::new(lines, self.judge.model().alphabet())?, 0);
        while self.judge.verdict() == Verdict::Pass {
            let next = if self.judge.has_time() { self.next_stamped(&mut log) } else { log.next_entry() };
            let next = match next {
                // A verdict that was settled before a bad line stands.
                Err(_) if self.judge.finish().is_ok_and(|verdict| verdict != Verdict::Pass) => break,
                next => next?,
            };
            let Some((line, entry)) = next else { break };
            if matches!(entry, Entry::Lost(_)) && !self.judge.can_lose() {
                return Ok(None);
            }
            last = line;
            self.take(entry, line).map_err(|error| error.help(format!("this came up at {name}:{line}")))?;
        }
        let is_empty = self.finished == 0 && self.recent.is_empty();
        let verdict = if is_empty { Verdict::Inconclusive } else { self.judge.finish()? };
        let conflict = self.conflict(again)?;
        self.conclude(verdict, conflict, &name, last).map(Some)
    }

    /// Also tells the judge its time.
    fn next_stamped(&mut self, log: &mut Log) -> Result<Option<(usize, Entry)>, Error> {
        let Some((line, entry, stamp)) = log.next_stamped()? else { return Ok(None) };
        if entry == Entry::Reset {
            self.stamps.clear();
        }
        // A pause or an outage needs no time of its own.
        let is_aside = stamp.is_none() && matches!(entry, Entry::Event(_));
        if let Some(mut stamp) = stamp.or(is_aside.then(|| self.stamps.last().copied().unwrap_or_default())) {
            // Only the first run begins with the clock.
            stamp.since = stamp.since.or((self.runs > 0).then_some(stamp.at));
            self.stamps.extend((self.earlier == 0).then_some(stamp));
            self.judge.at(stamp)?;
        }
        Ok(Some((line, entry)))
    }

    /// `again` gives the log once more, if it can.
    fn conflict<'a>(&self, again: impl FnOnce() -> Result<Option<Lines<'a>>>) -> Result<Option<Conflict>> {
        let Some((cells, wrong)) = self.judge.failing_cells().zip(self.judge.settled_at()) else {
            return Ok(None);
        };
        let (model, events) = (self.judge.model(), self.earlier + self.recent.len());
        // Each with its line, and the number of its event in the run.
        let mut entries: VecDeque<(usize, Entry, Option<usize>)> = VecDeque::new();
        if let Some(lines) =
            (self.earlier > 0 && model.capabilities().requests.is_some()).then(again).transpose()?.flatten()
        {
            let (mut log, mut runs, mut number) = (Log::new(lines, model.alphabet())?, 0, 0);
            let mut asked = vec![VecDeque::new(); model.alphabet().channels().len()];
            let is_related = |input: &sparring_model::Action| {
                let mut own = Vec::new();
                model.capabilities().requests.inspect(|requests| requests.cells(input, &mut own));
                touches(&own, cells)
            };
            while number < events
                && let Some((line, entry)) = log.next_entry()?
            {
                runs += usize::from(entry == Entry::Reset);
                let is_kept = match &entry {
                    _ if runs < self.runs => continue,
                    Entry::Event(Event::Input(input)) => {
                        let is_kept = events <= REREAD || is_related(input);
                        asked[model.alphabet().channel(input)].push_back(is_kept);
                        is_kept
                    }
                    Entry::Event(Event::Output(own)) => {
                        asked[model.alphabet().channel(&own[0])].pop_front() == Some(true)
                    }
                    Entry::Lost(channel) => asked[*channel].drain(..).any(|is_kept| is_kept),
                    Entry::Event(event) => event.is_crash(),
                    _ => false,
                };
                let own = matches!(entry, Entry::Event(_)).then_some(number);
                number += usize::from(own.is_some());
                entries.extend(is_kept.then_some((line, entry, own)));
                entries.drain(..entries.len().saturating_sub(REREAD));
            }
        } else {
            let mut losses = self.losses.iter().skip_while(|(.., before)| *before < self.earlier).peekable();
            for ((line, event), number) in self.recent.iter().zip(self.earlier..) {
                let due = std::iter::from_fn(|| losses.next_if(|(.., before)| *before == number));
                entries.extend(due.map(|(line, channel, _)| (*line, Entry::Lost(*channel), None)));
                entries.push_back((*line, Entry::Event(event.clone()), Some(number)));
            }
        }
        let Some(wrong) = entries.iter().position(|(.., number)| *number == Some(wrong)) else {
            return Ok(None);
        };
        let (lines, log): (Vec<usize>, Vec<Entry>) =
            entries.into_iter().map(|(line, entry, _)| (line, entry)).unzip();
        Ok(Conflict::of(&self.judge, &log, &lines, wrong)?)
    }

    fn take(&mut self, entry: Entry, line: usize) -> Result<(), Error> {
        match entry {
            Entry::Event(event) => {
                self.judge.observe_lazily(&event)?;
                self.lenient.take_if(|lenient| lenient.observe_lazily(&event).is_err());
                self.recent.push_back((line, event));
                // Among many clients, the event that settles the verdict may turn out to be one that is still open, and
                // finding that has a cost. Otherwise each is dropped while it is still in the cache.
                let (kept, batch) =
                    if self.judge.is_searching() { (RECALLED, RECALLED / 10) } else { (0, 1) };
                if self.earlier + self.recent.len() > RECALLED && self.recent.len().is_multiple_of(batch) {
                    let old = self.judge.first_open().saturating_sub(CONTEXT + self.earlier);
                    for _ in 0..old.min(self.recent.len().saturating_sub(kept)) {
                        self.recent.pop_front();
                        self.earlier += 1;
                    }
                }
            }
            Entry::Lost(channel) => {
                self.judge.lose(channel)?;
                self.losses.push((line, channel, self.earlier + self.recent.len()));
            }
            Entry::Reset if self.judge.finish()? == Verdict::Pass => {
                self.judge.reset()?;
                self.lenient.take_if(|lenient| lenient.reset().is_err());
                self.finished += (std::mem::take(&mut self.earlier) + self.recent.drain(..).count()) as u64;
                (self.losses, self.runs) = (Vec::new(), self.runs + 1);
            }
            Entry::Reset | Entry::Header(_) => {}
        }
        Ok(())
    }

    /// `last` is the last line that was read.
    fn conclude(
        mut self,
        verdict: Verdict,
        conflict: Option<Conflict>,
        log: &str,
        last: usize,
    ) -> Result<Judged> {
        let (alphabet, assumption) = (self.judge.model().alphabet(), self.judge.assumption());
        let settled_at = self.judge.settled_at();
        self.recent.truncate(settled_at.map_or(usize::MAX, |at| at + 1 - self.earlier));
        let settled = self.recent.back().filter(|_| verdict != Verdict::Pass);
        let mut diagnosis =
            settled.map(|(_, event)| Diagnosis::settled(&mut self.judge, event)).transpose()?;
        if let Some(diagnosis) = diagnosis.as_mut().filter(|_| verdict == Verdict::Fail) {
            if self.lenient.is_some_and(|mut lenient| lenient.finish().is_ok_and(|own| own != Verdict::Fail))
            {
                diagnosis.hints.push(race_hint(assumption));
            }
            if self.earlier == 0 && self.losses.is_empty() {
                let state = self.judge.forced_tau(self.recent.iter().map(|(_, event)| event));
                diagnosis.hints.extend(state.as_deref().map(tau_hint));
                if self.stamps.len() == self.recent.len() {
                    let events = self.recent.iter().map(|(_, event)| event.clone());
                    diagnosis
                        .examine_times(&self.judge, &Vec::from_iter(events.zip(self.stamps.drain(..))))?;
                }
            }
        }
        let shown = self.recent.range(self.recent.len().saturating_sub(CONTEXT)..);
        Ok(Judged {
            verdict,
            line: settled.map(|(line, _)| if settled_at.is_some() { *line } else { last }),
            event: settled.filter(|_| settled_at.is_some()).map(|(_, event)| alphabet.event_text(event)),
            events: self.finished + (self.earlier + self.recent.len()) as u64,
            trace: conflict.as_ref().filter(|own| own.stands_alone).map(|own| own.log.clone()),
            explanation: diagnosis.map(|own| Diagnosis { conflict, ..own }),
            files: Vec::new(),
            log: log.to_owned(),
            assumption,
            recent: shown.map(|(line, event)| (*line, alphabet.event_text(event))).collect(),
        })
    }
}
