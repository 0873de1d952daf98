//! A story as a sequence chart: a lane for each channel, and one for the system.

use sparring_model::abridge::abridge;
use sparring_model::diagnostic::clip;

use super::story::{Kind, Message, Story};
use crate::draw::markup::{Escaped, put, width};
use crate::draw::svg::arrow;

const ROW: f64 = 32.0;
const TOP: f64 = 60.0;
/// The font size of `page.css`, and the most characters of an event and of a lane's name.
const FONT: f64 = 12.5;
const COLUMNS: usize = 34;
const NAME: usize = 12;
/// The least distance between two events at the system, in rows.
const APART: f64 = 0.2;

/// By message: the row at which the system reads or writes it. No arrow runs back in time.
fn system_rows(story: &Story) -> Vec<f64> {
    let mut order: Vec<usize> = (0..story.messages.len()).collect();
    order.sort_by_key(|at| story.messages[*at].turn);
    let is_input = |at: usize| story.messages[at].kind == Kind::Input;
    let (mut rows, mut last) = (vec![0.0; order.len()], f64::MIN);
    for (turn, &at) in order.iter().enumerate() {
        last = (if is_input(at) { turn.max(at) } else { turn.min(at) } as f64).max(last + APART);
        rows[at] = last;
    }
    last = f64::MAX;
    for &at in order.iter().rev() {
        last = rows[at].min(last - APART).min(if is_input(at) { f64::MAX } else { at as f64 });
        rows[at] = last;
    }
    rows
}

/// Whether the system saw this message and another in the order opposite to the tester's.
pub fn crosses(story: &Story, at: usize) -> bool {
    let own = story.messages[at].turn;
    story.messages.iter().enumerate().any(|(other, message)| (other < at) != (message.turn < own))
}

pub fn render(story: &Story) -> String {
    let label = |message: &Message| abridge(&message.text, COLUMNS);
    let has_system = story.messages.iter().all(|message| message.kind != Kind::Turn);
    let names: Vec<String> = story.lanes.iter().map(|name| clip(name, NAME)).collect();
    let lane = names.iter().map(|name| width(name, FONT) + 22.0).fold(44.0, f64::max);
    let left = width(&(story.earlier + story.messages.len()).to_string(), FONT) + 24.0;
    let first = left + story.messages.iter().map(|own| width(&label(own), FONT)).fold(50.0, f64::max) + 28.0;
    let x = |at: usize| first + lane * at as f64;
    let last = x(names.len() - 1) + if has_system { 170.0 } else { 0.0 };
    let y = |row: f64| TOP + ROW * row;
    let (wide, high) = (last + 110.0, y(story.messages.len() as f64) - ROW / 4.0);

    let mut out = format!(
        r#"<svg class="chart" role="group" aria-label="sequence chart" width="{wide:.0}" height="{high:.0}" viewBox="0 0 {wide:.0} {high:.0}">"#
    );
    let lanes = names.iter().enumerate().map(|(at, name)| (name.as_str(), x(at), lane - 8.0));
    for (name, x, wide) in lanes.chain(has_system.then_some(("system", last, 68.0))) {
        put!(out, r#"<g class="lane"><path d="M{x:.1} 32V{high:.1}"/>"#);
        put!(out, r#"<rect x="{:.1}" y="6" width="{wide:.1}" height="26" rx="7"/>"#, x - wide / 2.0);
        put!(out, "<text x=\"{x:.1}\" y=\"23.5\">{}</text></g>\n", Escaped(name));
    }
    put!(out, r#"<text class="time" x="{:.1}" y="23.5">ms</text>"#, wide - 10.0);
    for (at, (message, row)) in story.messages.iter().zip(system_rows(story)).enumerate() {
        let ([near, level], far) = ([x(message.lane), y(at as f64)], [last, y(row)]);
        let (kind, mark) = match message.kind {
            Kind::Input => ("input", arrow(&[[near, level], far])),
            Kind::Output => ("output", arrow(&[far, [near, level]])),
            Kind::Turn => {
                ("output", format!(r#"<circle class="tip" cx="{near:.1}" cy="{level:.1}" r="5.5"/>"#))
            }
            Kind::Silence | Kind::Fault => {
                let span = last - first + 16.0;
                (
                    if message.kind == Kind::Fault { "fault" } else { "silence" },
                    format!(
                        r#"<rect class="hush" x="{:.1}" y="{:.1}" width="{span:.1}" height="8" rx="4"/>"#,
                        first - 8.0,
                        level - 4.0
                    ),
                )
            }
        };
        let flags =
            [(message.raced, " raced"), (crosses(story, at), " crosses"), (message.is_wrong, " wrong")];
        let flags: String = flags.iter().filter(|(holds, _)| *holds).map(|(_, class)| *class).collect();
        let (text, base) = (label(message), level + 4.0);
        put!(
            out,
            r#"<g class="message {kind}{flags}" data-step="{}"><title>{}</title>"#,
            at + 1,
            Escaped(&message.text)
        );
        put!(
            out,
            r#"<rect class="row" y="{:.1}" width="{wide:.0}" height="{ROW}" rx="7"/>"#,
            level - ROW / 2.0
        );
        put!(
            out,
            r#"<text class="time" x="{:.1}" y="{base:.1}">{}</text>"#,
            left - 12.0,
            story.earlier + at + 1
        );
        put!(out, r#"<text x="{left:.1}" y="{base:.1}">{}</text>"#, Escaped(&text));
        put!(
            out,
            r#"<path class="leader" d="M{:.1} {level:.1}H{near:.1}"/>{mark}"#,
            left + width(&text, FONT) + 8.0
        );
        if message.raced {
            put!(out, r#"<circle class="race" cx="{near:.1}" cy="{level:.1}" r="4.5"/>"#);
        }
        if message.is_wrong {
            put!(out, r#"<path class="cross" d="M{:.1} {:.1}l9 9m0 -9l-9 9"/>"#, last + 14.0, level - 4.5);
        }
        put!(
            out,
            "<text class=\"time\" x=\"{:.1}\" y=\"{base:.1}\">{:.2}</text></g>\n",
            wide - 10.0,
            message.millis
        );
    }
    out + "</svg>\n"
}
