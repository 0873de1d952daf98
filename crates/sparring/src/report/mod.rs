//! Results for people and for CI: as text, and as the files of `--out`. Nothing here runs a system or prints.

pub mod page;
pub mod text;

use serde::Serialize;
use sparring_engine::Verdict;

use self::text::Text;

/// How a job has ended. The number is the command line's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Fail = 1,
    Error = 2,
    Inconclusive = 3,
    Unreachable = 4,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Status {
        match verdict {
            Verdict::Pass => Status::Done,
            Verdict::Fail => Status::Fail,
            Verdict::Inconclusive => Status::Inconclusive,
        }
    }
}

/// The result of a job.
pub trait Outcome: Serialize {
    fn status(&self) -> Status {
        Status::Done
    }

    /// Tells it to a person.
    fn tell(&self, text: &mut Text);

    /// What a person should see even if the JSON goes to a script.
    fn notes(&self) -> &[String] {
        &[]
    }

    /// Tells a person what has no place beside a document or the JSON, and so follows on standard error.
    fn remark(&self, _text: &mut Text, _is_json: bool) {}

    /// False where the job's document has taken the place of the JSON.
    fn has_json(&self) -> bool {
        true
    }
}
