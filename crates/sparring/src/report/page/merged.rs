//! One page from those of the shards.

use std::path::Path;

use serde_json::Value as Json;
use sparring_engine::Verdict;

use super::{Case, Map, Page, SAVED};
use crate::draw::svg::Covered;

pub struct Shard<'a> {
    pub index: u32,
    pub verdict: Verdict,
    /// Its result, and the file of that.
    pub result: &'a Json,
    pub path: &'a Path,
}

impl Shard<'_> {
    /// The page that lies beside its result, unless that is of another test or damaged.
    fn page(&self) -> Option<Page> {
        let page: Page =
            serde_json::from_slice(&std::fs::read(self.path.with_file_name(SAVED)).ok()?).ok()?;
        let own = Page::new("", self.path, self.verdict, String::new(), self.result);
        (page.verdict == own.verdict
            && page.counts.starts_with(&own.counts)
            && page.settings.starts_with(&own.settings))
        .then_some(page)
    }

    /// What the result alone tells.
    fn case(&self) -> Case {
        let trace = self.result["trace"].as_array().map_or(&[][..], Vec::as_slice);
        let trace = trace[trace.len().saturating_sub(super::ROWS)..].iter().filter_map(Json::as_str);
        let message = self.result["explanation"]["message"].as_str();
        Case {
            name: format!("shard {}", self.index),
            verdict: Some(self.verdict),
            message: message.map_or_else(|| format!("see {}", self.path.display()), str::to_owned),
            details: trace.collect::<Vec<_>>().join("\n"),
            ..Case::default()
        }
    }
}

/// `covered` is what any has covered.
pub fn fill(page: &mut Page, mut shards: Vec<Shard>, covered: Covered) {
    // The diagram of a large model is the part around the first failure.
    shards.sort_by_key(|shard| shard.verdict != Verdict::Fail);
    let mut bare = Vec::new();
    for shard in &shards {
        let Some(mut own) = shard.page() else {
            bare.push(shard.index.to_string());
            page.cases.push(shard.case());
            continue;
        };
        for case in &mut own.cases {
            if own.command == "test" {
                case.name = format!("shard {}: {}", shard.index, case.name);
            }
            case.story.take_if(|_| case.verdict != Some(Verdict::Fail));
        }
        page.cases.append(&mut own.cases);
        page.curves.append(&mut own.curves);
        page.notes.extend(own.notes.iter().map(|note| format!("shard {}: {note}", shard.index)));
        page.gaps.extend(
            own.gaps.into_iter().filter(|gap| gap.transition.is_some_and(|id| !covered.contains(&id))),
        );
        page.map = page.map.take().or(own.map);
        page.subject = own.subject;
        page.settings.retain(|(name, _)| name == "seed");
        page.settings.extend(own.settings.into_iter().filter(|(name, _)| name != "seed"));
    }
    if !bare.is_empty() {
        page.notes.push(format!(
            "there are no details of shard {}; `merge` finds them in the folder of --out",
            bare.join(", ")
        ));
    }
    // Where states are the criterion, all shards aim at all of them.
    page.gaps.sort_by_key(|gap| gap.transition);
    page.gaps.dedup_by_key(|gap| gap.transition);
    page.gaps.sort_by(|a, b| a.reason.cmp(&b.reason));
    page.map = page.map.take().map(|map| Map { covered, ..map });
    page.more_gaps = page
        .map
        .as_ref()
        .map_or(0, |map| map.transitions.saturating_sub(map.covered.len() + page.gaps.len()));
}
