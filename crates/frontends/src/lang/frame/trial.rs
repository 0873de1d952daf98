//! Writes sample values and reads them back, to find the arms of a choice that a reader cannot tell apart.

use indexmap::IndexMap;
use sparring_model::abridge::abridge;
use sparring_model::action::frame::{Codec, Ending, Progress};
use sparring_model::chooser::Chooser;
use sparring_model::value::{Value, too_deep};

use super::Compiled;
use super::notes::shown;
use super::plan::{Planned, refuse};
use super::terms::substituted;
use super::write::Writer;
use crate::lang::eval::Env;
use crate::lang::ir::{Expr, MAX_SLOTS, Op, Program};
use crate::lang::rewrite::node;
use crate::lang::search::Search;
use crate::lang::source::Span;

const SAMPLES: usize = 120;
/// An arm is refused if so many samples take it and none reads back.
const CONVINCING: usize = 8;

#[derive(Default)]
struct Record {
    has_read_back: bool,
    failures: usize,
    /// What is wrong with one of them.
    example: String,
}

fn row_text(args: &[Value]) -> String {
    let text = Vec::from_iter(args.iter().map(Value::to_string)).join(", ");
    abridge(&if args.len() == 1 { text } else { format!("({text})") }, 60)
}

impl Compiled {
    fn samples(&self, program: &Program, demand: Option<&Expr>) -> Vec<Vec<Value>> {
        let routine = &self.routines[0];
        let unknowns =
            Vec::from_iter(routine.roots[..routine.params].iter().map(|root| &root.ty).enumerate());
        if unknowns.len() > MAX_SLOTS {
            return Vec::new();
        }
        let locals = Vec::from_iter((0..unknowns.len()).map(|slot| node(Op::Local(slot), [])));
        let (guard, env) = (demand.map(|own| substituted(own, &locals)), &mut Env::new(program, &[], &[]));
        let mut search = Search { env, unknowns: &unknowns, guard: guard.as_ref(), stage: None };
        search.sample(&mut Chooser::new(0, SAMPLES, SAMPLES)).map_or(Vec::new(), |own| own.rows)
    }

    /// With the arms that it takes.
    fn written(&self, args: &[Value]) -> Result<(Vec<u8>, Vec<Span>), String> {
        let mut writer = Writer::new(&self.program, &self.routines);
        writer.arms = Some(Vec::new());
        writer.routine(0, args).map(|()| (writer.bytes, writer.arms.unwrap_or_default()))
    }

    /// Gives whether a reader of a stream would wait for more after some whole frame.
    pub(super) fn try_out(&self, program: &Program, demand: Option<&Expr>, span: Span) -> Planned<bool> {
        let (mut records, mut waits) = (IndexMap::<_, (Span, Record)>::new(), false);
        let samples = self.samples(program, demand);
        if !samples.is_empty()
            && samples.iter().all(|args| self.written(args).is_err_and(|own| own == too_deep()))
        {
            let help =
                "a format that holds itself must be given a part of its value, as under `match` or `for`";
            return refuse(span, format!("this can never be written: {}", too_deep()), help);
        }
        for args in samples {
            let Ok((bytes, arms)) = self.written(&args) else { continue };
            let read = |ending| self.reader(self.given(&args)).read(&bytes, ending);
            let mut note = |arm: Span, failures: usize, example: String| {
                let (_, record) =
                    records.entry((arm.file, arm.start, arm.end)).or_insert((arm, Record::default()));
                record.has_read_back |= failures == 0;
                record.failures += failures;
                if record.example.is_empty() || failures == CONVINCING {
                    record.example = example;
                }
            };
            let said = format!("{} is written as {}", row_text(&args), shown(&bytes));
            match read(Ending::Datagram) {
                Progress::Whole(_, ways) if ways.contains(&args) => {
                    waits |= read(Ending::Open) == Progress::Waits;
                    arms.iter().chain([&span]).for_each(|arm| note(*arm, 0, String::new()));
                }
                Progress::Whole(_, ways) => {
                    let others = self.written(&ways[0]).map(|(_, arms)| arms).unwrap_or_default();
                    if let Some((arm, _)) = arms.iter().zip(&others).find(|(own, other)| own != other) {
                        note(*arm, CONVINCING, format!("{said}, and so is {}", row_text(&ways[0])));
                    }
                }
                _ => {
                    let example = format!("{said}, which a reader takes for the start of something else");
                    arms.iter().chain([&span]).for_each(|arm| note(*arm, 1, example.clone()));
                }
            }
        }
        match records.into_values().find(|(_, own)| !own.has_read_back && own.failures >= CONVINCING) {
            Some((arm, own)) => {
                let help = "let each branch begin with constant bytes of its own, or tell the branch in an earlier piece";
                refuse(arm, format!("this cannot be read back: {}", own.example), help)
            }
            None => Ok(waits),
        }
    }
}
