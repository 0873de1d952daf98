//! Turns a recorded run into the lines of a script.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use sparring_model::model::clock::Timestamp;
use sparring_model::{Action, Event, Fault, Model, Result};

use super::causes::{self, Causes};
use super::quotes::data;
use super::renaming::{is_distinctive, stems, word, words_within};
use super::{Cue, Heard, Line, Strike, strikes};
use crate::judge::Judge;

/// The texts in `action` that an input and an output may share.
fn words(model: &dyn Model, action: &Action) -> FxHashSet<Arc<str>> {
    let mut words = FxHashSet::default();
    for arg in data(model, action) {
        arg.for_each_scalar(&mut |scalar| {
            let Some(whole) = word(scalar) else { return };
            words.extend(words_within(&whole).into_iter().filter(|own| is_distinctive(own)).map(Arc::from));
            words.extend(stems(&whole).into_iter().take(1).map(Arc::from));
            words.insert(whole);
        });
    }
    words
}

/// The script that repeats the tester's side of `events`, which come with their times.
pub fn transcribe<'e>(
    judge: &mut Judge,
    events: impl IntoIterator<Item = (&'e Event, Timestamp)>,
) -> Result<Vec<Line>> {
    let model = judge.model();
    let (mut lines, mut sent) = (Vec::<Line>::new(), Duration::ZERO);
    let (mut interjections, mut last) = (0, (Duration::ZERO, false));
    let (mut causes, mut heard) = (Causes::default(), vec![Vec::new()]);
    let mut strikes = Vec::new();
    // The serial of the output that first had each word. `None` if an input had it before.
    let mut origins = FxHashMap::<Arc<str>, Option<usize>>::default();
    for (serial, (event, stamp @ Timestamp { at, .. })) in events.into_iter().enumerate() {
        judge.at(stamp)?;
        let unanswered = judge.unanswered()?;
        causes.catch_up(model, unanswered);
        let cue = |may_speak: bool| match last.1 {
            true if interjections == 0 => Cue::Silence,
            _ if unanswered == 0 && interjections == 0 && !may_speak => Cue::Answered,
            _ => Cue::Race { unanswered, interjections, pause: at.saturating_sub(last.0) },
        };
        match event {
            Event::Input(input) => {
                let own = words(model, input).into_iter();
                let mut sources: Vec<usize> =
                    own.filter_map(|own| *origins.entry(own).or_default()).collect();
                sources.sort_unstable();
                sources.dedup();
                // Among many clients, the state is dear to work out and only a guess.
                let is_crowded = judge.is_searching();
                let outlook = if is_crowded { Default::default() } else { judge.outlook()? };
                let cue = cue(outlook.may_speak);
                let state = outlook.ahead.first().filter(|_| outlook.ahead.len() == 1).cloned();
                let ahead = if is_crowded && !origins.is_empty() { judge.outlook()? } else { outlook }.ahead;
                let likely = ahead.into_iter().next();
                causes.sent(lines.len(), causes::replies(judge, likely.as_ref(), input));
                lines
                    .last_mut()
                    .into_iter()
                    .for_each(|before| before.answer_time = last.0.saturating_sub(sent));
                let (sent_at, opens_run) = (judge.has_time().then_some(at), lines.is_empty());
                lines.push(Line {
                    state,
                    likely,
                    sources: sources.into(),
                    at: sent_at,
                    opens_run,
                    ..Line::new(cue, input.clone())
                });
                lines.last_mut().into_iter().for_each(|line| line.before.append(&mut strikes));
                heard.resize(lines.len(), Vec::new());
                (interjections, sent) = (0, at);
            }
            Event::Output(meanings) => {
                interjections += usize::from(unanswered == 0);
                let (cause, own) = (causes.answered_by(model, &meanings[0]), words(model, &meanings[0]));
                if !own.is_empty() {
                    let line = cause.unwrap_or(heard.len() - 1);
                    heard[line].push(Heard {
                        serial,
                        output: meanings[0].clone(),
                        is_answer: cause.is_some(),
                    });
                }
                own.into_iter().for_each(|own| _ = origins.entry(own).or_insert(Some(serial)));
            }
            Event::Fault(fault) => {
                // A crash during a recovery has its moment too.
                let is_timed = strikes.last().is_some_and(|own: &Strike| own.fault == Fault::Crash);
                strikes.extend(Strike::of(cue(is_timed), fault));
                interjections = 0;
            }
            Event::Delta => {}
        }
        last = (at + event.length(), *event == Event::Delta);
        judge.observe_lazily(event)?;
    }
    lines.last_mut().into_iter().for_each(|last| last.after.append(&mut strikes));
    lines.iter_mut().zip(heard).for_each(|(line, heard)| line.heard = heard.into());
    Ok(lines)
}

/// The lines at the places that `is_kept` picks. An output that answered no input goes with its line, unless
/// a line that stays quotes it.
pub fn keeping(lines: &[Line], is_kept: impl Fn(usize) -> bool) -> Vec<Line> {
    let kept = || lines.iter().enumerate().filter(|(at, _)| is_kept(*at));
    let quoted: FxHashSet<usize> = kept().flat_map(|(_, line)| line.sources.iter().copied()).collect();
    let (mut rest, mut adrift) = (Vec::new(), Vec::new());
    for (at, line) in lines.iter().enumerate() {
        if !is_kept(at) {
            let unasked = line.heard.iter().filter(|own| !own.is_answer);
            adrift.extend(unasked.filter(|own| quoted.contains(&own.serial)).cloned());
        } else if adrift.is_empty() {
            rest.push(line.clone());
        } else {
            rest.push(Line {
                heard: adrift.drain(..).chain(line.heard.iter().cloned()).collect(),
                ..line.clone()
            });
        }
    }
    strikes::carry(lines, &mut rest, is_kept);
    rest
}
