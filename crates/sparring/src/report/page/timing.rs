//! The times that prove a failure, on one axis.

use crate::draw::markup::{Escaped, put, width};
use crate::timing::{TimingProof, rounded};

const AXIS: f64 = 200.0;
const ROW: f64 = 22.0;
const FONT: f64 = 12.0;
const MARGIN: f64 = 8.0;

pub fn render(proof: &TimingProof, out: &mut String) {
    let Some(last) = proof.marks.len().checked_sub(1) else { return };
    let class = |index| if index == last { "mark wrong" } else { "mark" };
    let marks = proof.marks.iter().enumerate().map(|(index, own)| (own, class(index)));
    let mut marks = Vec::from_iter(marks.chain(proof.limit.iter().map(|own| (own, "mark limit"))));
    marks.sort_by_key(|own| own.0.micros);
    let (first, span) = (marks[0].0.micros, (marks[marks.len() - 1].0.micros - marks[0].0.micros).max(1));
    let x = |micros: i64| MARGIN + AXIS * (micros - first) as f64 / span as f64;
    let labels =
        Vec::from_iter(marks.iter().map(|(own, _)| format!("{}: {}", rounded(own.micros), own.what)));
    let wide = marks
        .iter()
        .zip(&labels)
        .map(|(own, label)| x(own.0.micros) + width(label, FONT))
        .fold(AXIS, f64::max);
    let base = ROW * (marks.len() as f64 + 0.5);
    put!(
        out,
        r#"<div class="timeline"><svg role="img" aria-label="{}" width="{:.0}" height="{}">"#,
        Escaped(&proof.message),
        wide + 3.0 * MARGIN,
        base + MARGIN
    );
    put!(out, r#"<g class="lane"><path d="M0 {base}H{}"/></g>"#, AXIS + 2.0 * MARGIN);
    if let Some(limit) = &proof.limit {
        let [from, to] = [limit.micros, proof.marks[last].micros].map(x);
        put!(
            out,
            r#"<g class="wrong"><rect x="{:.0}" y="{}" width="{:.0}" height="8"/></g>"#,
            from.min(to),
            base - 4.0,
            (to - from).abs().max(1.0)
        );
    }
    // Earlier marks stand higher, so that no line crosses a label.
    for (row, ((own, class), label)) in marks.iter().zip(&labels).enumerate() {
        let (x, y) = (x(own.micros), ROW * (row as f64 + 0.5));
        put!(
            out,
            r#"<g class="{class}"><path d="M{x:.0} {}V{base}"/><text x="{:.0}" y="{y}">{}</text></g>"#,
            y - FONT / 2.0,
            x + MARGIN / 2.0,
            Escaped(label)
        );
    }
    out.push_str("</svg></div>\n");
}
