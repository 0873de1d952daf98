//! Warnings about wire formats that load, but cannot do what they seem to say.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use sparring_model::action::http::Head;
use sparring_model::action::{ActionId, ChannelSet, Direction, Signature, Wire};
use sparring_model::diagnostic::count;
use sparring_model::wire::clashes::{self, Clash};

use super::Checker;
use crate::lang::MAX_ERRORS;
use crate::lang::ast::{Item, ItemKind};
use crate::lang::ir::{Argument, Expr, Op, Rule, Stage, Trigger};
use crate::lang::source::Span;

/// A place, a message and a help line.
type Warning = (Span, String, &'static str);
/// The actions that cross the wire, with their names in the source.
type Declared = IndexMap<ActionId, Span>;

/// The start of a warning about an action that cannot cross the wire.
fn never(signature: &Signature) -> &'static str {
    if signature.direction == Direction::Input { "can never be written" } else { "can never be read" }
}

impl Checker<'_> {
    pub(super) fn review_wires(&mut self, items: &[Item]) {
        let declared = items.iter().filter_map(|item| match &item.kind {
            ItemKind::Action(action) => {
                Some((self.program.alphabet.find(action.direction, &item.name.text)?, item.name.span))
            }
            _ => None,
        });
        let mut declared: Declared = declared.filter(|(id, _)| !self.unseen.contains(id)).collect();
        let mut warnings = self.clashes(&declared);
        let mut asked = ChannelSet::NONE;
        for (_, input) in self.program.alphabet.directed(Direction::Input) {
            asked |= if matches!(input.wire, Wire::Http(_)) { input.channel_set() } else { ChannelSet::NONE };
        }
        // The transitions of an action that is at fault itself would only repeat that.
        declared.retain(|id, span| {
            let fault = self.dead_format(*id, asked);
            warnings.extend(fault.iter().map(|(message, help)| (*span, message.clone(), *help)));
            fault.is_none()
        });
        let interrupts = self.program.interrupts.iter().map(|interrupt| &interrupt.section);
        let mut seen = FxHashSet::default();
        for rule in interrupts.chain([&self.program.main]).flat_map(|section| &section.rules) {
            let dead = rule.stages.iter().filter_map(|stage| self.dead_arguments(stage, &declared));
            // Each instance of a process has a copy of the transition.
            let found = dead.chain(self.body_after_head(rule));
            warnings.extend(found.filter(|(span, ..)| seen.insert((span.file, span.start))));
        }
        for (span, message, help) in warnings.into_iter().take(MAX_ERRORS) {
            self.warn(span, message, help);
        }
    }

    fn clashes(&self, declared: &Declared) -> Vec<Warning> {
        let alphabet = &self.program.alphabet;
        let is_output = |id: &ActionId| alphabet.signature(*id).direction == Direction::Output;
        let clashes =
            clashes::clashes(alphabet, &declared.keys().copied().filter(is_output).collect::<Vec<_>>());
        let name = |id: ActionId| format!("`{}`", alphabet.signature(id).name);
        let are_alike =
            |a, b| [(a, b), (b, a)].iter().all(|pair| clashes.get(pair) == Some(&Clash::Swallows));
        let mut warnings = Vec::new();
        for &taker in declared.keys() {
            let taken = |kind: Clash| {
                let own = clashes.range((taker, ActionId(0))..=(taker, ActionId::FOREIGN));
                own.filter(move |(_, clash)| **clash == kind).map(|((_, taken), _)| *taken)
            };
            let mut warn = |message, help| warnings.push((declared[&taker], message, help));
            if let Some(other) = taken(Clash::Overruns).next() {
                warn(
                    format!(
                        "of {} and {}, one begins with all the bytes of the other",
                        name(other),
                        name(taker)
                    ),
                    "the format with more literal text wins, or else the longer one, even if the system meant the other",
                );
            }
            // What it swallows has been said of its twin.
            if let Some(twin) =
                taken(Clash::Swallows).find(|other| *other < taker && are_alike(taker, *other))
            {
                warn(
                    format!(
                        "{} and {} look the same on the wire, so each swallows the other",
                        name(twin),
                        name(taker)
                    ),
                    "a test takes either for the other; tell them apart, or declare one output for both",
                );
                continue;
            }
            let mut swallowed = taken(Clash::Swallows).filter(|other| !are_alike(taker, *other));
            let mut names: Vec<String> = swallowed.by_ref().take(3).map(name).collect();
            names.extend(
                Some(swallowed.count()).filter(|more| *more > 0).map(|more| count(more, "further output")),
            );
            if !names.is_empty() {
                warn(
                    format!(
                        "the wire format of {} swallows every message of {}",
                        name(taker),
                        names.join(", ")
                    ),
                    "where the model allows this output, such a message passes for it; narrow the format or its types",
                );
            }
        }
        warnings
    }

    /// `asked` holds the channels that have a request.
    fn dead_format(&self, id: ActionId, asked: ChannelSet) -> Option<(String, &'static str)> {
        let signature = self.program.alphabet.signature(id);
        let name = &signature.name;
        match &signature.wire {
            Wire::Template(template) => {
                let [first, second] = template.run_together()?.map(|at| &signature.params[at].0);
                let message = format!(
                    "`{name}` can never be read: nothing shows where `{first}` ends and `{second}` begins"
                );
                Some((message, "put text between the two"))
            }
            Wire::Http(_) if !asked.intersects(signature.channel_set()) => Some((
                format!("`{name}` can never be read: no request is sent on its channel"),
                "a response comes on the channel of its request; give both the same `on`",
            )),
            Wire::Http(_) => {
                let message = format!("`{name}` {}: {}", never(signature), clashes::impasse(signature, &[])?);
                Some((message, "HTTP has no such message; change the status, the body or the types"))
            }
            _ => None,
        }
    }

    /// A transition whose constants its action's format cannot carry.
    fn dead_arguments(&self, stage: &Stage, declared: &Declared) -> Option<Warning> {
        let Trigger::Action(_, id) = stage.trigger else { return None };
        let signature = declared.contains_key(&id).then(|| self.program.alphabet.signature(id))?;
        let constant = |arg: &Argument| match arg {
            Argument::Equal(Expr { op: Op::Const(value), .. }) => Some(value.clone()),
            _ => None,
        };
        let fixed: Vec<_> = stage.args.iter().map(constant).collect();
        if matches!(signature.wire, Wire::Line) || fixed.iter().all(Option::is_none) {
            return None;
        }
        let cause = clashes::impasse(signature, &fixed)?;
        let message = format!("with these values, `{}` {}: {cause}", signature.name, never(signature));
        Some((stage.span, message, "change the value, or the wire format of the action"))
    }

    fn body_after_head(&self, rule: &Rule) -> Option<Warning> {
        let http = |stage: &Stage| {
            let Trigger::Action(_, id) = stage.trigger else { return None };
            let signature = self.program.alphabet.signature(id);
            if let Wire::Http(http) = &signature.wire { Some((signature, http)) } else { None }
        };
        let [first, reply] = &rule.stages[..] else { return None };
        let ((input, request), (output, response)) = (http(first)?, http(reply)?);
        let is_head = matches!(&request.head, Head::Request(method, _) if method == "HEAD");
        (is_head && input.channel_set() == output.channel_set() && response.needs_body(output)).then(|| {
            let message = format!("`{}` can never be read here: a response to HEAD has no body", output.name);
            (reply.span, message, "answer it with an output that names only the status and the headers")
        })
    }
}
