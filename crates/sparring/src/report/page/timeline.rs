//! The requests that cannot be ordered, with one lane for each client.

use indexmap::IndexMap;
use sparring_model::abridge::abridge;

use crate::draw::markup::{Escaped, put, width};
use crate::findings::Conflict;

const SHOWN: usize = 200;
const ROW: f64 = 34.0;
const FONT: f64 = 12.0;

pub fn render(conflict: &Conflict, out: &mut String) {
    let (mut spans, columns) = conflict.spans();
    spans.drain(..spans.len().saturating_sub(SHOWN));
    let label = |input: &str, output: Option<&String>| {
        abridge(&format!("{input} {}", output.map_or("(no reply)", String::as_str)), 80)
    };
    let needed = spans.iter().map(|(own, from, to)| {
        (width(&label(&own.input, own.output.as_ref()), FONT) + 16.0) / (to - from) as f64
    });
    let step = needed.fold(24.0, f64::max);
    // Requests that wait behind each other on one channel get a row each.
    let mut lanes: IndexMap<&str, Vec<usize>> = IndexMap::new();
    let rows: Vec<usize> = (spans.iter())
        .map(|(own, from, to)| {
            let ends = lanes.entry(&own.channel).or_default();
            let row = ends.iter().position(|end| end < from).unwrap_or(ends.len());
            ends.resize(ends.len().max(row + 1), 0);
            ends[row] = *to;
            row
        })
        .collect();
    let top = |channel: &str| {
        ROW * lanes.iter().take_while(|(own, _)| **own != channel).map(|(_, ends)| ends.len()).sum::<usize>()
            as f64
    };
    let left = lanes.keys().map(|name| width(&format!("client {name}"), FONT)).fold(0.0, f64::max) + 16.0;
    let (wide, high) =
        (left + step * columns as f64, ROW * lanes.values().map(Vec::len).sum::<usize>() as f64);
    put!(out, "<p class=\"cause\">{}; time runs to the right.</p>\n", Escaped(&conflict.title()));
    put!(
        out,
        r#"<div class="timeline"><svg role="img" aria-label="the requests of each client" width="{wide:.0}" height="{high}">"#
    );
    for name in lanes.keys() {
        let y = top(name) + ROW / 2.0;
        put!(
            out,
            r#"<g class="lane"><text x="0" y="{y}">client {}</text><path d="M{left:.0} {y}H{wide:.0}"/></g>"#,
            Escaped(name)
        );
    }
    for ((own, from, to), row) in spans.iter().zip(rows) {
        let (x, y) = (left + step * *from as f64, top(&own.channel) + ROW * row as f64);
        let class = if own.wrong {
            "wrong"
        } else if own.output.is_none() {
            "unanswered"
        } else {
            "answered"
        };
        put!(
            out,
            r#"<g class="request {class}"><title>from {}{}</title>"#,
            own.sent,
            own.ended.map(|end| format!(" to {end}")).unwrap_or_default()
        );
        put!(
            out,
            r#"<rect x="{x:.0}" y="{}" width="{:.0}" height="{}" rx="6"/>"#,
            y + 4.0,
            step * (to - from) as f64,
            ROW - 8.0
        );
        put!(
            out,
            r#"<text x="{:.0}" y="{}">{}</text></g>"#,
            x + 8.0,
            y + ROW / 2.0,
            Escaped(&label(&own.input, own.output.as_ref()))
        );
    }
    out.push_str("</svg></div>\n");
}
