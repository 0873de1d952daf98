//! The folder of `--out`. However a job ends, no earlier result is left there to stand for it.

use std::path::{Path, PathBuf, absolute};

use serde::Serialize;
use sparring_io::{Problem, Result, file};
use sparring_model::Diagnostic;

use crate::context::Context;
use crate::report::page::{self, FILES, HTML, JUNIT, Page, Paged, ROWS, SAVED, attempt};
use crate::report::text::Text;
use crate::report::{Outcome, Status};

pub const RESULT: &str = "result.json";

#[derive(Clone, Copy)]
pub struct Folder<'a> {
    /// `None` if nothing is to be written.
    pub path: Option<&'a Path>,
    pub command: &'a str,
    /// The model or the file of tests.
    pub subject: &'a Path,
}

/// A result, and where its report is.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Published<R> {
    pub result: R,
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

impl<R: Outcome> Outcome for Published<R> {
    fn status(&self) -> Status {
        self.result.status()
    }

    fn tell(&self, text: &mut Text) {
        self.result.tell(text);
        self.report.iter().for_each(|path| text.labelled("report", path.display()));
    }

    fn notes(&self) -> &[String] {
        self.result.notes()
    }
}

/// Removes the result and the reports in `folder`.
pub fn clear(folder: &Path) {
    remove(folder, |_| true);
}

fn names() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|(name, _)| *name).chain([RESULT, SAVED])
}

fn remove(folder: &Path, is_meant: impl Fn(&&str) -> bool) {
    // One that cannot be removed cannot be replaced either, and that is reported.
    names().filter(is_meant).for_each(|name| _ = std::fs::remove_file(folder.join(name)));
}

impl Folder<'_> {
    /// Notes that the job reads its subject and `others`, and refuses if a result or a report would replace one.
    pub fn sparing<'p>(
        self,
        context: &Context,
        others: impl IntoIterator<Item = &'p PathBuf>,
    ) -> Result<Self> {
        let inputs: Vec<PathBuf> = others.into_iter().cloned().chain([self.subject.to_owned()]).collect();
        context.check_out(None, &inputs)?;
        for out in self.path.into_iter().flat_map(|folder| names().map(|name| folder.join(name))) {
            // A file that the job keeps up to date need not be there yet.
            let is_same =
                |own: &&PathBuf| absolute(own).is_ok_and(|own| absolute(&out).is_ok_and(|out| out == own));
            if let Some(input) = context.file_read_as(&out).or_else(|| inputs.iter().find(is_same).cloned()) {
                return Err(Problem::usage(format!(
                    "--out would replace {}, which this command reads",
                    input.display()
                )));
            }
        }
        Ok(self)
    }

    /// Runs `job`, and writes its result and its reports.
    pub fn publish<R: Paged>(
        self,
        context: &Context,
        job: impl FnOnce() -> Result<R>,
    ) -> Result<Published<R>> {
        self.replacing(context, || job().map(|result| self.write(context, result)))
    }

    /// Runs `job`, which writes its result itself.
    pub fn replacing<R: Outcome>(self, context: &Context, job: impl FnOnce() -> Result<R>) -> Result<R> {
        // The result that is there may be one that the job has read, which an error must not cost.
        let Some(folder) = self.path.filter(|own| context.file_read_as(&own.join(RESULT)).is_none()) else {
            return job();
        };
        file::create_folder(folder)?;
        let is_writable = self.overwrite(folder, "it is still running, or was killed");
        let ended = job();
        match &ended {
            Err(problem) => self.void(problem.error().summary()),
            Ok(result) if !is_writable && result.status() != Status::Done => clear(folder),
            Ok(_) => {}
        }
        ended
    }

    /// Leaves no result but `cause`.
    pub fn void(self, cause: &str) {
        self.path.filter(|folder| !self.overwrite(folder, cause)).into_iter().for_each(clear);
    }

    /// Puts `cause` in place of the result. False if that cannot be written.
    fn overwrite(self, folder: &Path, cause: &str) -> bool {
        let result = serde_json::json!({ "error": cause });
        file::write(&folder.join(RESULT), |out| writeln!(out, "{result:#}"))
            .and_then(|()| {
                file::write(&folder.join(JUNIT), |out| {
                    page::junit::error(self.command, self.subject, cause, out)
                })
            })
            .map(|()| remove(folder, |name| ![RESULT, JUNIT].contains(name)))
            .is_ok()
    }

    /// What cannot be written costs a warning, never the verdict.
    pub fn write<R: Paged>(self, context: &Context, result: R) -> Published<R> {
        let (Some(folder), host) = (self.path, &*context.host) else {
            return Published { result, report: None };
        };
        let json = serde_json::to_value(&result).unwrap_or_default();
        if let Err(problem) = file::write(&folder.join(RESULT), |out| writeln!(out, "{json:#}")) {
            context.warn(&Diagnostic::warning(problem.error().summary()));
        }
        let page = attempt(host, "the report", || {
            let (verdict, headline) = result.head();
            let mut page = Page::new(self.command, self.subject, verdict, headline, &json);
            result.fill(&mut page, host);
            page.settings.extend(
                context.set.iter().map(|(name, value)| ("set".to_owned(), format!("{name}={value}"))),
            );
            page.more_gaps += page.gaps.len().saturating_sub(ROWS);
            page.gaps.truncate(ROWS);
            Ok(page)
        });
        let mut report = None;
        if let Some(page) = &page {
            if context.shard.is_some() {
                attempt(host, SAVED, || {
                    file::write(&folder.join(SAVED), |out| Ok(serde_json::to_writer(out, page)?))
                });
            }
            for (name, render) in FILES {
                let path = folder.join(name);
                let written = attempt(host, name, || file::write(&path, |out| render(page, host, out)));
                report = report.or(written.filter(|()| *name == HTML).map(|()| path));
            }
        }
        Published { result, report }
    }
}
