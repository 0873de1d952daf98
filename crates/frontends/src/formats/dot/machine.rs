//! The transitions of the dialects in which each input is followed by one output.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use sparring_model::action::{ActionId, Direction};
use sparring_model::automaton::Builder;
use sparring_model::diagnostic::Result;

use super::dialect::{self, Dialect};
use super::drawing::Drawing;
use super::graph::Span;
use super::label::{self, Label};
use super::slash::{self, Slashes};
use super::{MAX_EDGES, Source, warn_of_joined_lines};

/// How far the probabilities of one input may be from 1 in sum, since learners round them.
const ROUNDING: f64 = 0.05;

/// A transition as a label gives it. Without an output, that is the target's.
struct Exchange<Name> {
    input: Name,
    output: Option<Name>,
    /// NaN for a branch that shares what the others leave.
    probability: Option<f64>,
}

/// Those of one edge.
type Exchanges<Name> = SmallVec<[Exchange<Name>; 1]>;

pub fn build(drawing: &Drawing, dialect: Dialect, builder: &mut Builder, source: &mut Source) -> Result<()> {
    let slashes = Slashes::of(drawing);
    let texts = || drawing.graph.texts.iter();
    let mut exchanges: Vec<Exchanges<&str>> = texts().map(|_| SmallVec::new()).collect();
    let mut size = 0;
    for (id, caption) in drawing.captions() {
        let own = &mut exchanges[id as usize];
        for label in &caption.labels {
            read(label, caption.span, dialect, &slashes, own, source)?;
        }
        size += own.len() * caption.uses;
        if size > MAX_EDGES {
            return Err(source.too_many_edges(caption.span).into());
        }
    }
    let shown = if matches!(dialect, Dialect::Mealy { .. }) { Vec::new() } else { drawing.targets() };
    let shown = shown.into_iter().map(|node| Ok((node, output_of(drawing, node, dialect, source)?)));
    let shown: FxHashMap<u32, String> = shown.collect::<Result<_>>()?;

    // `?a / !x` has marks, but among plain names a `?` or `!` is part of one.
    let all = || exchanges.iter().flatten();
    let outputs = || all().filter_map(|own| own.output).chain(shown.values().map(String::as_str));
    let has_mark = |name: &str, mark: char| name.len() > 1 && name.starts_with(mark);
    let inputs_marked = all().all(|own| has_mark(own.input, '?'));
    let outputs_marked = inputs_marked || outputs().all(|output| has_mark(output, '!'));
    let is_declared = dialect::is_declared(source.text);
    let mut action = |builder: &mut Builder, direction: Direction, name: &str, span: Span| {
        let has_marks = if direction == Direction::Input { inputs_marked } else { outputs_marked };
        let is_marked = has_mark(name, direction.mark());
        if name.is_empty() {
            let help = "for an input that gets no answer, put one action on each edge, as in `?a` and `!x`";
            source.warn("an output is empty, so the system must answer with an empty line", span, help);
        } else if is_marked && !has_marks && !is_declared {
            let message =
                format!("this `{}` is read as part of a name, since others have none", direction.mark());
            source.warn(
                &message,
                span,
                "mark all inputs and outputs or none, or name the dialect in the first line",
            );
        }
        builder.label(direction, if is_marked && has_marks { name[1..].trim_start() } else { name })
    };

    // Names are looked up once for each label and each target.
    let mut resolved: Vec<Exchanges<ActionId>> = texts().map(|_| SmallVec::new()).collect();
    let mut by_target: Vec<Option<ActionId>> = vec![None; drawing.states.len()];
    let mut sums: IndexMap<(u32, ActionId), (f64, Span), FxBuildHasher> = IndexMap::default();
    for edge in &drawing.graph.edges {
        let (Some(id), of_target) = (edge.attributes.label, &mut by_target[edge.target as usize]) else {
            continue;
        };
        if of_target.is_none() && !shown.is_empty() {
            let span = drawing.graph.nodes[edge.target as usize].span;
            *of_target = Some(action(builder, Direction::Output, &shown[&edge.target], span));
        }
        if resolved[id as usize].is_empty() {
            resolved[id as usize].extend(exchanges[id as usize].iter().map(|own| {
                let output = own.output.map(|name| action(builder, Direction::Output, name, edge.span));
                let input = action(builder, Direction::Input, own.input, edge.span);
                Exchange { input, output, probability: own.probability }
            }));
        }
        let [from, to] = [edge.source, edge.target].map(|node| drawing.state(node));
        for own in &resolved[id as usize] {
            let output = own.output.or(*of_target).expect("the label or the target has an output");
            builder.mealy(from, [own.input, output], to, edge.line as usize, own.probability);
            if let Some(probability) = own.probability {
                sums.entry((from, own.input)).or_insert((0.0, edge.span)).0 += probability;
            }
        }
    }
    if let Some((sum, span)) = sums.values().find(|(sum, _)| (sum - 1.0).abs() > ROUNDING) {
        let message = format!("the probabilities for this state and input add up to {sum:.2}");
        source.warn(&message, *span, "a number from 0 to 1 after a colon is read as a probability");
    }
    Ok(())
}

/// Adds the transitions of one label to `out`.
fn read<'l>(
    label: &'l Label,
    span: Span,
    dialect: Dialect,
    slashes: &Slashes,
    out: &mut Exchanges<&'l str>,
    source: &mut Source,
) -> Result<()> {
    let weighted = |text: &'l str, source: &Source| {
        let error = || source.error("expected a probability from 0 to 1, as on the other edges", span);
        label::probable(text).map(|(text, p)| (text, Some(p))).ok_or_else(error)
    };
    let (inputs, output, probability) = match dialect {
        Dialect::Mealy { stochastic } => {
            let missing = || source.error("expected `input / output`, as on the other edges", span);
            let (input, output) = slashes.split(label).ok_or_else(missing)?;
            warn_of_slashes(label, span, slashes, source);
            let (output, probability) = match label::weighted(output) {
                Some(_) if stochastic => weighted(output, source)?,
                _ => (output, stochastic.then_some(f64::NAN)),
            };
            (vec![input], Some(output), probability)
        }
        Dialect::Mdp => {
            warn_of_joined_lines(label, span, source);
            let (input, probability) = weighted(&label.text, source)?;
            (vec![input], None, probability)
        }
        _ if label.lines.is_empty() => (vec![label.text.as_str()], None, None),
        _ => {
            let help = "put an input on one line, and write `a | b` for two";
            source.warn("each line of this label is read as an input of its own", span, help);
            (label.lines.iter().map(String::as_str).collect(), None, None)
        }
    };
    for input in inputs.into_iter().flat_map(|group| group.split(" | ")).map(str::trim) {
        if input.is_empty() {
            return Err(source.error("this edge has no input", span).into());
        }
        out.push(Exchange { input, output, probability });
    }
    Ok(())
}

fn warn_of_slashes(label: &Label, span: Span, slashes: &Slashes, source: &mut Source) {
    if slash::is_list(label) {
        let help = "give each transition an edge of its own, or a line: `a/x\\nb/y`";
        source.warn("this label is read as one transition, but looks like several", span, help);
    } else if slashes.is_doubtful(label) {
        let help = "write the slash between input and output with spaces, as in `GET /cart / 200`";
        source.warn("it is not clear which slash of this label ends the input", span, help);
    }
    if !label.lines.windows(2).all(|two| two[0].ends_with('/') || two[1].starts_with('/')) {
        warn_of_joined_lines(label, span, source);
    }
}

fn output_of(drawing: &Drawing, node: u32, dialect: Dialect, source: &mut Source) -> Result<String> {
    let (text, span) = (drawing.graph.label_of(node), drawing.graph.nodes[node as usize].span);
    text.into_iter().for_each(|text| super::warn_of_backslash(text, span, source));
    let output = match dialect {
        Dialect::Mdp => text.map(label::plain),
        _ => drawing.fields(node).map(|fields| fields.output),
    };
    output.ok_or_else(|| source.error("this state has no output, unlike the others", span).into())
}
