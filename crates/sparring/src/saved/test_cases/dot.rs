//! Test cases as a drawing.

use std::collections::HashMap;
use std::io::{self, Write};

use indexmap::IndexSet;
use sparring_engine::Verdict;
use sparring_engine::testcase::{FAIL, Point, SavedSuite};

use super::SymbolicFile;
use crate::draw::{Diagram, Node, Sketch, text};

const TITLE: &str = "test cases";

pub fn write(saved: &SavedSuite, out: &mut dyn Write) -> io::Result<()> {
    text::dot(&diagram(saved, 0..saved.suite.tests.len()), out)
}

pub fn write_symbolic(file: &SymbolicFile, out: &mut dyn Write) -> io::Result<()> {
    text::dot(&symbolic_diagram(file, 0..file.tests.len()), out)
}

/// Of the tests with these indices, which share their points.
pub fn diagram(saved: &SavedSuite, tests: impl Iterator<Item = usize>) -> Diagram {
    let tests: Vec<_> = tests.map(|index| &saved.suite.tests[index]).collect();
    let (mut sketch, mut met) =
        (Sketch::default(), tests.iter().map(|test| test.start).collect::<IndexSet<_>>());
    while let Some(&point) = met.get_index(sketch.nodes.len()) {
        match &saved.suite.points[point as usize] {
            Point::Verdict(verdict) => _ = sketch.add(Node::of_verdict(*verdict)),
            Point::Play(proposal, branches) => {
                let name =
                    proposal.map_or("observe".to_owned(), |input| format!("send {}", saved.text(input)));
                let node = sketch.add(Node::named(name));
                for branch in branches {
                    let events: Vec<String> = branch.labels().map(|label| saved.text(label)).collect();
                    sketch.link(node, met.insert_full(branch.target).0, events.join(" "), false);
                }
                if saved.can_fail(*proposal) {
                    sketch.link(node, met.insert_full(FAIL).0, "otherwise".to_owned(), true);
                }
            }
        }
    }
    for test in tests {
        let start = &mut sketch.nodes[met.insert_full(test.start).0].start;
        *start = Some(start.take().map_or(test.name.clone(), |other| format!("{other}\n{}", test.name)));
    }
    sketch.finish(TITLE)
}

pub fn symbolic_diagram(file: &SymbolicFile, tests: impl Iterator<Item = usize>) -> Diagram {
    let mut sketch = Sketch::default();
    for (name, test) in tests.map(|index| &file.tests[index]) {
        let first = sketch.nodes.len();
        let mut nodes: HashMap<&str, usize> = test
            .locations
            .iter()
            .map(|own| (own.name.as_str(), sketch.add(Node::named(&own.name))))
            .collect();
        sketch.nodes[first..].iter_mut().take(1).for_each(|node| node.start = Some(name.clone()));
        let fail = sketch.add(Node::of_verdict(Verdict::Fail));
        for (location, source) in test.locations.iter().zip(first..) {
            for each in &location.transitions {
                let target = *nodes.entry(&each.to).or_insert_with(|| {
                    let verdicts = [Verdict::Pass, Verdict::Inconclusive].map(Node::of_verdict);
                    sketch.add(
                        verdicts.into_iter().find(|own| own.name == each.to).unwrap_or(Node::named(&each.to)),
                    )
                });
                sketch.link(source, target, each.label(), false);
            }
            sketch.link(source, fail, "otherwise".to_owned(), true);
        }
    }
    sketch.finish(TITLE)
}
