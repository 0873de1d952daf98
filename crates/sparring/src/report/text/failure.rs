//! A verdict that explains itself: the events, what was allowed instead, and the guard that did not hold.

use std::fmt::Write;

use sparring_model::abridge::abridge;
use sparring_model::diagnostic::count;
use sparring_model::{Event, Fault};

use super::Text;
use crate::findings::{Conflict, Diagnosis, Failure};
use crate::text::{BOLD, DIM, RED, columns, labelled, time};
use crate::trace::Trace;

/// A longer run shows only its end.
const SHOWN: usize = 40;
const WIDTH: usize = 72;

impl Text {
    pub fn failure(&mut self, failure: &Failure) {
        self.line(format_args!("{}\n{}", table(&failure.trace, true), details(&failure.diagnosis)));
        failure
            .diagnosis
            .conflict
            .iter()
            .filter(|own| 2 * own.requests.len() < failure.trace.records.len())
            .for_each(|own| self.line(conflict(own)));
        remarks(failure).iter().for_each(|(label, remark)| self.labelled(label, remark));
    }
}

/// One row for each request, with a bar for the time that it was in flight.
pub fn conflict(conflict: &Conflict) -> String {
    let (spans, width) = conflict.spans();
    let first = spans.len().saturating_sub(SHOWN);
    let rows = spans[first..].iter().map(|(own, from, to)| {
        let end = if own.output.is_some() { '|' } else { '>' };
        let bar = format!("{}|{}{end}", "  ".repeat(*from), "-".repeat(2 * (to - from) - 1));
        let [input, output] = [Some(&own.input), own.output.as_ref()]
            .map(|text| text.map_or("no reply".to_owned(), |text| abridge(text, WIDTH)));
        let when = format!("{}-{}", own.sent, own.ended.map(|end| end.to_string()).unwrap_or_default());
        let mark = if own.wrong { "<- wrong" } else { "" };
        vec![
            own.channel.clone(),
            when,
            if width <= SHOWN { bar } else { String::new() },
            input,
            output,
            mark.to_owned(),
        ]
    });
    let heading = ["client", "at", "", "request", "reply", ""].map(str::to_owned).to_vec();
    let earlier = if first > 0 { format!(", after {} more", first) } else { String::new() };
    format!(
        "{BOLD}{}{BOLD:#}{earlier}\n{}",
        conflict.title(),
        columns(&Vec::from_iter([heading].into_iter().chain(rows)))
    )
}

fn is_scheduled(trace: &Trace) -> bool {
    trace.records.iter().any(|record| record.process.is_some())
}

/// What the system said and how the failure was shrunk, each with its label.
pub fn remarks(failure: &Failure) -> Vec<(&'static str, String)> {
    let speaker = if is_scheduled(&failure.trace) { "program" } else { "system" };
    let said = failure.remarks.iter().map(|remark| (speaker, remark.clone()));
    let length = match (failure.shrunk_from, failure.trace.records.len(), failure.reproduces) {
        (Some(from), to, recurs) if recurs.is_some() || from != to => {
            let recurs = recurs.map(|own| format!("; {own}")).unwrap_or_default();
            Some(("shrunk", format!("from {} to {to}{recurs}", count(from, "event"))))
        }
        (.., recurs) => recurs.map(|own| ("replayed", own.to_string())),
    };
    said.chain(length)
        .chain(failure.shrinking_stopped.clone().map(|cause| ("shrinking stopped", cause)))
        .collect()
}

/// What the model allowed, then the hints.
pub fn details(diagnosis: &Diagnosis) -> String {
    let mut text = diagnosis.state.as_ref().map(|state| labelled("the model", state)).unwrap_or_default();
    text.extend(diagnosis.timing.iter().map(|own| labelled("timing", &own.message) + "\n\n"));
    for possibility in &diagnosis.explanation.possibilities {
        let _ = write!(text, "{BOLD}in state{BOLD:#} {}", possibility.state);
        if !possibility.unread.is_empty() {
            let _ = write!(text, ", with {} still unread", abridge(&possibility.unread.join(" "), WIDTH));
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
            let _ = writeln!(text, "  allowed  {}", count(possibility.allowed.len() - 12, "further output"));
        }
        if possibility.allows_silence {
            text.push_str("  allowed  silence\n");
        }
    }
    if diagnosis.explanation.omitted > 0 {
        let _ = writeln!(text, "and {}", count(diagnosis.explanation.omitted, "further possible state"));
    }
    let foreign = diagnosis.explanation.foreign.iter().map(|reason| labelled("note", reason));
    for line in foreign.chain(diagnosis.hints.iter().map(|hint| labelled("hint", hint))) {
        let _ = write!(text, "\n{line}\n");
    }
    text
}

/// One row for each event. With `marks_last`, the last is shown as the wrong one.
pub fn table(trace: &Trace, marks_last: bool) -> String {
    let (alphabet, records) = (trace.model.alphabet(), &trace.records);
    let first = records.len().saturating_sub(SHOWN);
    if is_scheduled(trace) {
        let rows = records.iter().zip(1usize..).skip(first).map(|(record, number)| {
            vec![
                number.to_string(),
                record.process.clone().unwrap_or_default(),
                abridge(&alphabet.event_text(&record.event), 2 * WIDTH),
            ]
        });
        return columns(&Vec::from_iter(
            [["#", "process", "event"].map(str::to_owned).to_vec()].into_iter().chain(rows),
        ));
    }
    let mut rows = vec![["#", "ms", "channel", "event", "bytes"].map(str::to_owned)];
    let mut notes = vec![String::new()];
    for (index, record) in records.iter().enumerate().skip(first) {
        let lost = record.event.fault().and_then(Fault::channel);
        let channel = record.event.action().map(|(_, action)| alphabet.channel(action)).or(lost);
        let channel = channel.map_or("", |own| &alphabet.channels()[own]);
        let mut event = abridge(&alphabet.event_text(&record.event), WIDTH);
        if let Event::Output(meanings) = &record.event {
            meanings[1..]
                .iter()
                .for_each(|other| event += &format!(" or !{}", abridge(&alphabet.text(other), WIDTH)));
        }
        let indent = if matches!(record.event, Event::Input(_) | Event::Fault(_)) { "" } else { "  " };
        let at = format!("{:.3}", 1e3 * record.at.as_secs_f64());
        rows.push([
            (index + 1).to_string(),
            at,
            channel.to_owned(),
            format!("{indent}{event}"),
            alphabet.shown_bytes(&record.bytes, WIDTH),
        ]);
        let since = index.checked_sub(1).map(|before| records[before].at).unwrap_or_default();
        let mut note = match record.event {
            Event::Delta if record.debt.is_some() => format!("{DIM}nothing else came{DIM:#}  "),
            Event::Delta => format!("{DIM}silent for {}{DIM:#}  ", time(record.at.saturating_sub(since))),
            Event::Fault(Fault::Cut(_)) => format!("{DIM}cut by the tester{DIM:#}  "),
            Event::Fault(Fault::Lost(_)) => format!("{DIM}given up{DIM:#}  "),
            Event::Fault(_) if record.raced => format!("{DIM}in mid-request{DIM:#}  "),
            _ if record.raced => format!("{DIM}racing{DIM:#}"),
            _ => String::new(),
        };
        if marks_last && index + 1 == records.len() {
            note += &format!("{RED}<- wrong{RED:#}");
        }
        notes.push(note);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let [number, at, channel, event, sent] = [0, 1, 2, 3, 4].map(width);
    let mut text = String::new();
    for (index, (row, note)) in rows.iter().zip(&notes).enumerate() {
        let mut line = format!("  {:>number$}  {:>at$}  ", row[0], row[1]);
        if alphabet.channels().len() > 1 {
            line += &format!("{:channel$}  ", row[2]);
        }
        line += &format!("{:event$}  ", row[3]);
        if records.iter().any(|record| !record.bytes.is_empty()) {
            line += &format!("{:sent$}  ", row[4]);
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
