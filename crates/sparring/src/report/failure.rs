//! A verdict that explains itself: the events, what was allowed instead, and the guard that did not hold.

use std::fmt::Write;

use serde_json::{Value as Json, json};
use sparring_engine::judge::Explanation;
use sparring_engine::{Assumption, Judge, Verdict};
use sparring_model::action::CLOSED;
use sparring_model::diagnostic::{clip, count};
use sparring_model::{Alphabet, Event, Result, wire};

use super::{BOLD, DIM, RED, labelled, time};
use crate::trace::{self, Record};

/// A longer run shows only its end.
const SHOWN: usize = 40;
const WIDTH: usize = 72;

/// Why a run got its verdict.
pub struct Diagnosis {
    pub headline: String,
    pub explanation: Explanation,
    pub hints: Vec<String>,
}

pub fn race_hint(assumption: Assumption) -> String {
    format!(
        "a race would explain this trace: it is legal if messages crossed on their way,\n\
         which `{assumption}` rules out. Real pipes and sockets need --assume queued."
    )
}

pub fn tau_hint(state: &str) -> String {
    format!(
        "a silence forced a `tau` step in state {state}, since a state that has one cannot rest.\n\
         If the system may wait there, `quiet` in that state would allow it."
    )
}

impl Diagnosis {
    /// `judge` has just settled its verdict on `last`.
    pub fn settled(judge: &mut Judge, last: &Event) -> Result<Diagnosis> {
        let explanation = judge.explain(last)?;
        let text = clip(&judge.model().alphabet().event_text(last), WIDTH);
        let headline = match (&explanation.unspecified, last) {
            (Some(input), _) => {
                format!("the model does not specify {input} here, so the system may now do anything")
            }
            (_, Event::Delta) => "the system stayed silent where the model requires an output".to_owned(),
            _ if text[1..] == *CLOSED => "the system exited or closed its connection".to_owned(),
            _ => match &explanation.processes()[..] {
                [] => format!("the model does not allow {text} here"),
                processes => format!(
                    "the model does not allow {} to do {text} here",
                    clip(&processes.join(" or "), WIDTH)
                ),
            },
        };
        Ok(Diagnosis { headline, explanation, hints: Vec::new() })
    }

    /// Judges `records` afresh, the way that `like` does.
    pub fn of(like: &Judge, records: &[Record]) -> Result<Diagnosis> {
        let mut judge = like.fresh(like.assumption())?;
        let settled =
            judge.observe_all(trace::events(records))?.map_or(&Event::Delta, |at| &records[at].event);
        let mut diagnosis = Diagnosis::settled(&mut judge, settled)?;
        if let Some(debt) = records.last().and_then(|last| last.debt.as_deref()) {
            diagnosis.headline = debt.to_owned();
        }
        if judge.verdict() == Verdict::Fail {
            diagnosis.hints.extend(like.forced_tau(trace::events(records)).as_deref().map(tau_hint));
        }
        let mut queued = like.fresh(Assumption::Queued)?;
        if judge.verdict() == Verdict::Fail
            && queued.observe_all(trace::events(records)).is_ok()
            && queued.verdict() != Verdict::Fail
        {
            diagnosis.hints.push(race_hint(like.assumption()));
        }
        Ok(diagnosis)
    }

    /// What the model allowed, then the hints.
    pub fn details(&self) -> String {
        let mut text = String::new();
        for possibility in &self.explanation.possibilities {
            let _ = write!(text, "{BOLD}in state{BOLD:#} {}", possibility.state);
            if !possibility.unread.is_empty() {
                let _ = write!(text, ", with {} still unread", clip(&possibility.unread.join(" "), WIDTH));
            }
            text.push('\n');
            if !possibility.updated.is_empty() {
                let _ = writeln!(text, "  updated  {}", possibility.updated.join(", "));
            }
            for objection in &possibility.objections {
                let by = objection.process.as_ref().map(|name| format!("by {name}, ")).unwrap_or_default();
                let _ = writeln!(
                    text,
                    "  {RED}refused{RED:#}  {}  {DIM}{by}{}:{}{DIM:#}",
                    objection.transition, objection.file, objection.line
                );
                let _ = writeln!(text, "           {}", objection.reason);
            }
            for (output, place) in possibility.allowed.iter().take(12) {
                let _ = writeln!(text, "  allowed  {output}  {DIM}{place}{DIM:#}");
            }
            if possibility.allowed.len() > 12 {
                let _ =
                    writeln!(text, "  allowed  {}", count(possibility.allowed.len() - 12, "further output"));
            }
            if possibility.allows_silence {
                text.push_str("  allowed  silence\n");
            }
        }
        if self.explanation.omitted > 0 {
            let _ = writeln!(text, "and {}", count(self.explanation.omitted, "further possible state"));
        }
        let foreign = self.explanation.foreign.iter().map(|reason| labelled("note", reason));
        for line in foreign.chain(self.hints.iter().map(|hint| labelled("hint", hint))) {
            let _ = write!(text, "\n{line}\n");
        }
        text
    }

    pub fn to_json(&self) -> Json {
        let states = self.explanation.possibilities.iter().map(|possibility| {
            let outputs = possibility.allowed.iter().map(|(output, _)| output.as_str());
            let refused = possibility.objections.iter().map(|objection| {
                json!({ "transition": objection.transition, "file": objection.file, "line": objection.line, "reason": objection.reason, "process": objection.process })
            });
            json!({
                "state": possibility.state,
                "updated": possibility.updated,
                "unread": possibility.unread,
                "allowed": outputs.chain(possibility.allows_silence.then_some("delta")).collect::<Vec<_>>(),
                "refused": refused.collect::<Vec<_>>(),
            })
        });
        json!({ "message": self.headline, "processes": self.explanation.processes(), "states": states.collect::<Vec<_>>(), "hints": self.hints })
    }
}

/// One row for each event. With `marks_last`, the last is shown as the wrong one.
pub fn table(alphabet: &Alphabet, records: &[Record], marks_last: bool) -> String {
    let first = records.len().saturating_sub(SHOWN);
    let mut rows = vec![["#", "ms", "channel", "event", "bytes"].map(str::to_owned)];
    let mut notes = vec![String::new()];
    for (index, record) in records.iter().enumerate().skip(first) {
        let channel =
            record.event.action().map_or("", |(_, action)| &alphabet.channels()[alphabet.channel(action)]);
        let mut event = clip(&alphabet.event_text(&record.event), WIDTH);
        if let Event::Output(meanings) = &record.event {
            meanings[1..]
                .iter()
                .for_each(|other| event += &format!(" or !{}", clip(&alphabet.text(other), WIDTH)));
        }
        let indent = if matches!(record.event, Event::Input(_)) { "" } else { "  " };
        let at = format!("{:.3}", 1e3 * record.at.as_secs_f64());
        rows.push([
            (index + 1).to_string(),
            at,
            channel.to_owned(),
            format!("{indent}{event}"),
            clip(&wire::escape(&record.bytes), WIDTH),
        ]);
        let since = index.checked_sub(1).map(|before| records[before].at).unwrap_or_default();
        let mut note = match record.event {
            Event::Delta if record.debt.is_some() => format!("{DIM}nothing else came{DIM:#}  "),
            Event::Delta => format!("{DIM}silent for {}{DIM:#}  ", time(record.at.saturating_sub(since))),
            _ if record.raced => format!("{DIM}racing{DIM:#}"),
            _ => String::new(),
        };
        if marks_last && index + 1 == records.len() {
            note += &format!("{RED}<- wrong{RED:#}");
        }
        notes.push(note);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let [number, at, channel, event, bytes] = [0, 1, 2, 3, 4].map(width);
    let mut text = String::new();
    for (index, (row, note)) in rows.iter().zip(&notes).enumerate() {
        let mut line = format!("  {:>number$}  {:>at$}  ", row[0], row[1]);
        if alphabet.channels().len() > 1 {
            line += &format!("{:channel$}  ", row[2]);
        }
        line += &format!("{:event$}  ", row[3]);
        if records.iter().any(|record| !record.bytes.is_empty()) {
            line += &format!("{:bytes$}  ", row[4]);
        }
        line += note;
        let style = if index == 0 { DIM } else { anstyle::Style::new() };
        let _ = writeln!(text, "{style}{}{style:#}", line.trim_end());
        if index == 0 && first > 0 {
            let _ = writeln!(text, "  {DIM}… {}{DIM:#}", count(first, "earlier event"));
        }
    }
    text
}
