//! Finds an order in which the system may have seen a run's events, so that a chart can show which crossed.
//!
//! The judge only knows that there is one. This is a search of its own, which gives no verdict.

use std::collections::HashSet;

use indexmap::IndexMap;
use sparring_engine::Judge;
use sparring_engine::semantics::Semantics;
use sparring_model::{Direction, Event, Fault, Result, State, Step};

use crate::trace::Record;

/// The most situations that the search visits: this many, and ten for each event, up to the second.
const EFFORT: usize = 20_000;
const MOST_EFFORT: usize = 300_000;

/// The events of one channel in one direction, or the silences and faults.
struct Stream {
    direction: Option<Direction>,
    events: Vec<usize>,
}

struct Situation {
    state: State,
    /// By stream: how many of its events have happened.
    done: Vec<usize>,
    /// The situation before, and the event that led here.
    from: Option<(usize, Option<usize>)>,
}

/// By event: its place in the order that explains the most events, and keeps to the tester's where it can.
/// What that order does not explain follows it as it was recorded. `judge` is at the start of a run.
pub fn turns(judge: &Judge, records: &[Record]) -> Vec<usize> {
    let mut turns = vec![usize::MAX; records.len()];
    // An error of the model on a path that the run never took only costs the crossings.
    let order = search(judge, records).unwrap_or_default();
    order.iter().enumerate().for_each(|(turn, event)| turns[*event] = turn);
    turns
        .iter_mut()
        .filter(|turn| **turn == usize::MAX)
        .zip(order.len()..)
        .for_each(|(turn, next)| *turn = next);
    turns
}

fn streams(judge: &Judge, records: &[Record]) -> Vec<Stream> {
    let mut streams: IndexMap<_, Stream> = IndexMap::new();
    for (at, record) in records.iter().enumerate() {
        let (direction, action) = record.event.action().unzip();
        let key =
            (direction.map(Direction::mark), action.map(|action| judge.model().alphabet().channel(action)));
        streams.entry(key).or_insert(Stream { direction, events: Vec::new() }).events.push(at);
    }
    streams.into_values().collect()
}

/// The events that may happen next, each with its stream, in the tester's order. No input is read before an output
/// that had arrived when it was sent, and nothing passes a silence.
fn candidates(streams: &[Stream], done: &[usize]) -> Vec<(usize, usize)> {
    let heads = streams
        .iter()
        .zip(done)
        .enumerate()
        .filter_map(|(at, (own, done))| Some((*own.events.get(*done)?, at)));
    let mut heads: Vec<(usize, usize)> = heads.collect();
    heads.sort_unstable();
    let silence = heads.iter().position(|(_, stream)| streams[*stream].direction.is_none());
    heads.truncate(silence.map_or(usize::MAX, |at| at.max(1)));
    let mut is_after_output = false;
    heads.retain(|(_, stream)| {
        let is_output = streams[*stream].direction == Some(Direction::Output);
        is_after_output |= is_output;
        is_output || !is_after_output
    });
    heads
}

fn search(judge: &Judge, records: &[Record]) -> Result<Vec<usize>> {
    let (model, streams) = (judge.model(), streams(judge, records));
    let start = |state: &State| Situation { state: state.clone(), done: vec![0; streams.len()], from: None };
    let mut work: Vec<Situation> = judge.states().map(start).collect();
    let (mut semantics, mut seen, mut steps) = (Semantics::new(model), HashSet::new(), Vec::new());
    let (mut trail, mut best) = (Vec::new(), (0, None));
    while let Some(Situation { state, done, from }) = work.pop() {
        if !seen.insert((state.clone(), done.clone())) {
            continue;
        }
        let (here, explained) = (trail.len(), done.iter().sum::<usize>());
        trail.push(from);
        if explained > best.0 {
            best = (explained, Some(here));
        }
        if explained == records.len() || here + work.len() >= (EFFORT + 10 * records.len()).min(MOST_EFFORT) {
            break;
        }
        // What is pushed last is tried first.
        model.internal(&state, &mut steps)?;
        work.extend(steps.drain(..).map(|step| Situation {
            state: step.target,
            done: done.clone(),
            from: Some((here, None)),
        }));
        for (event, stream) in candidates(&streams, &done).into_iter().rev() {
            match model.alphabet().widen(&records[event].event).as_ref().unwrap_or(&records[event].event) {
                Event::Input(input) => model.after(&state, input, &mut steps)?,
                Event::Output(outputs) => {
                    outputs.iter().try_for_each(|own| model.after(&state, own, &mut steps))?
                }
                Event::Delta => _ = semantics.silence(&state, &mut steps)?,
                Event::Fault(Fault::Crash) => {
                    model.capabilities().crashes.map_or(Ok(()), |own| own.after_crash(&state, &mut steps))?
                }
                Event::Fault(_) => steps.push(Step::to(state.clone())),
            }
            let mut done = done.clone();
            done[stream] += 1;
            let from = Some((here, Some(event)));
            work.extend(steps.drain(..).map(|step| Situation {
                state: step.target,
                done: done.clone(),
                from,
            }));
        }
    }
    let back = std::iter::successors(best.1.and_then(|last| trail[last]), |(before, _)| trail[*before]);
    let mut order: Vec<usize> = back.filter_map(|(_, event)| event).collect();
    order.reverse();
    Ok(order)
}
