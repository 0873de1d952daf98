//! Plots coverage over time.

use crate::draw::markup::put;
use crate::findings::Curve;

const SIZE: [f64; 2] = [560.0, 230.0];
/// Left, top, right and bottom of the plot.
const FRAME: [f64; 4] = [52.0, 22.0, 536.0, 190.0];

/// Multiples of a round number, from 0 up to `most`.
fn ticks(most: u64) -> impl Iterator<Item = u64> {
    let round = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    let step = round.into_iter().find(|step| most / step <= 5).unwrap_or(most);
    (0..=most / step).map(move |at| at * step)
}

fn short(n: u64) -> String {
    match n {
        1_000_000.. => format!("{}M", n as f64 / 1e6),
        10_000.. => format!("{}k", n as f64 / 1e3),
        _ => n.to_string(),
    }
}

/// One line for each curve, under a mark at the `total`.
pub fn render(curves: &[Curve], total: usize) -> String {
    let ([wide, high], [left, top, right, bottom]) = (SIZE, FRAME);
    let (events, total) = (curves.iter().map(|curve| curve.end.0).fold(1, u64::max), total.max(1) as u64);
    let x = |at: u64| left + (right - left) * at as f64 / events as f64;
    let y = |covered: u64| bottom - (bottom - top) * covered as f64 / total as f64;
    let mut out = format!(
        r#"<svg class="plot" role="img" aria-label="coverage over time" viewBox="0 0 {wide} {high}">"#
    );
    for tick in ticks(total) {
        put!(out, r#"<path class="grid" d="M{left} {:.1}H{right}"/>"#, y(tick));
        put!(out, r#"<text class="end" x="{}" y="{:.1}">{}</text>"#, left - 8.0, y(tick) + 4.0, short(tick));
    }
    ticks(events).for_each(|tick| {
        put!(out, r#"<text x="{:.1}" y="{}">{}</text>"#, x(tick), bottom + 17.0, short(tick))
    });
    put!(out, r#"<text x="{}" y="{}">events</text>"#, (left + right) / 2.0, high - 4.0);
    put!(
        out,
        r#"<path class="total" d="M{left} {top}H{right}"/><text class="end" x="{right}" y="{}">all {total} transitions</text>"#,
        top - 7.0
    );
    for curve in curves {
        let rises = curve.points.iter().chain([&curve.end]);
        let path: String =
            rises.map(|(at, covered)| format!("H{:.1}V{:.1}", x(*at), y(*covered as u64))).collect();
        put!(
            out,
            r#"<path class="area" d="M{left} {bottom}{path}V{bottom}z"/><path class="curve" d="M{left} {bottom}{path}"/>"#
        );
    }
    out + "</svg>\n"
}
