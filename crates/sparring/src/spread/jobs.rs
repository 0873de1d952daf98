//! `--jobs`: this program again, once for each shard, and then `merge`.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::merge::{self, Part, RESULT};
use crate::adapter::watchdog::Watchdog;
use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::{interrupt, store};

const PLACEHOLDER: &str = "{job}";
const GLANCE: Duration = Duration::from_millis(10);

/// A job ends its own system when it is told to end.
struct Job<'a>(Child, &'a Watchdog);

impl Job<'_> {
    fn status(&mut self) -> std::io::Result<Option<ExitStatus>> {
        self.0.try_wait().inspect(|status| status.iter().for_each(|_| self.1.release(&self.0)))
    }

    fn end(&mut self) {
        if let Ok(None) = self.status() {
            // It has not been reaped, so the id is still its own.
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.end();
        let _ = self.0.wait();
    }
}

/// Takes an option out of `words`, and gives its values.
pub fn take(words: &mut Vec<OsString>, name: &str) -> Vec<String> {
    let (mut values, mut rest) = (Vec::new(), std::mem::take(words).into_iter());
    while let Some(word) = rest.next() {
        let text = word.to_str().unwrap_or_default();
        let short = text.strip_prefix("-o").filter(|_| name == "out");
        match text.strip_prefix("--").and_then(|long| long.strip_prefix(name)).or(short) {
            Some("") => values.extend(rest.next().map(|value| value.to_string_lossy().into_owned())),
            Some(value) if value.starts_with('=') => values.push(value[1..].to_owned()),
            Some(value) if short.is_some() => values.push(value.to_owned()),
            _ => words.push(word),
        }
    }
    values
}

pub fn run(jobs: u32, common: &Common) -> Result<Status> {
    let failed = |error: std::io::Error| Problem::usage(format!("cannot run the jobs: {error}"));
    let (mut words, seed) = (common.arguments[1..].to_vec(), common.seed());
    let [_, _, out, tests] = ["jobs", "seed", "out", "tests"].map(|name| take(&mut words, name).pop());
    words.retain(|word| word != "--json");
    let addresses = ["tcp", "listen", "http"].into_iter().flat_map(|name| take(&mut words.clone(), name));
    if let Some(shared) = addresses.filter(|_| jobs > 1).find(|address| !address.contains(PLACEHOLDER)) {
        let help = format!("write {PLACEHOLDER} for the job's number, as in 127.0.0.1:700{PLACEHOLDER}");
        return Err(Problem::usage(format!("all jobs would share the system at {shared}")).help(help));
    }
    if out.as_ref().is_some_and(|out| out.contains(PLACEHOLDER)) {
        return Err(Problem::usage(format!("--out takes no {PLACEHOLDER}"))
            .help("each job gets a folder of its own inside it"));
    }
    let numbered = |n: u32| Path::new("sparring-out").join(format!("jobs-{seed}-{n}"));
    let folder = out
        .as_ref()
        .map(PathBuf::from)
        .or_else(|| (1..).map(numbered).find(|folder| !folder.exists()))
        .unwrap_or_default();
    store::create_folder(&folder)?;
    let earlier = (1..).map(|job| folder.join(format!("shard-{job}"))).take_while(|own| own.is_dir());
    earlier.for_each(|own| crate::report::page::remove(&own));
    // A pipe can only be read once.
    let tests = match tests {
        Some(name) if !Path::new(&name).is_file() => {
            let copy = folder.join("tests.txt");
            store::write(&copy, |file| {
                if name == "-" {
                    std::io::copy(&mut std::io::stdin(), file)
                } else {
                    std::io::copy(&mut File::open(&name)?, file)
                }
                .map(drop)
            })?;
            Some(copy)
        }
        name => name.map(PathBuf::from),
    };
    interrupt::catch()?;
    let watchdog = Watchdog::new();
    let (mut running, mut results) = (Vec::new(), Vec::new());
    for job in 1..=jobs {
        let own = folder.join(format!("shard-{job}"));
        store::create_folder(&own)?;
        let mut command = Command::new(std::env::current_exe().map_err(failed)?);
        command.args(words.iter().map(|word| {
            word.to_str()
                .map_or_else(|| word.clone(), |word| word.replace(PLACEHOLDER, &job.to_string()).into())
        }));
        command
            .args([
                format!("--shard={job}/{jobs}"),
                format!("--seed={seed}"),
                "--json".to_owned(),
                "--out".to_owned(),
            ])
            .arg(&own);
        tests.iter().for_each(|path| _ = command.arg("--tests").arg(path));
        command.env("SPARRING_JOB", job.to_string()).stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(File::create(own.join("stderr.txt")).map_err(failed)?);
        running.push(Job(watchdog.spawn(&mut command, false).map_err(failed)?, &watchdog));
        results.push(own);
    }
    // The first job that fails or cannot go on ends the others.
    let mut first: Option<(usize, Option<i32>)> = None;
    let statuses = loop {
        let statuses =
            running.iter_mut().map(|job| job.status()).collect::<Result<Vec<_>, _>>().map_err(failed)?;
        let ended = statuses.iter().enumerate().filter_map(|(at, status)| Some((at, (*status)?.code())));
        let is_ours = interrupt::check().is_err();
        first = first.or(ended
            .into_iter()
            .find(|(_, code)| *code == Some(1) || !is_ours && !matches!(code, Some(0 | 3))));
        if statuses.iter().all(Option::is_some) {
            break statuses;
        } else if first.is_some() || interrupt::check().is_err() {
            running.iter_mut().for_each(Job::end);
        }
        std::thread::sleep(GLANCE);
    };
    if let Some((at, code)) = first.filter(|(_, code)| *code != Some(1)) {
        let said = std::fs::read_to_string(results[at].join("stderr.txt")).unwrap_or_default();
        let message = format!("job {} could not go on", at + 1);
        return Err(if code == Some(4) { Problem::unreachable(message) } else { Problem::usage(message) }
            .help(said.trim_end()));
    }
    // A job that was ended before it began has no result. Only a failure stands without it.
    let has_verdict =
        |status: &Option<ExitStatus>| matches!(status.and_then(|status| status.code()), Some(0 | 1 | 3));
    if first.is_none() && !statuses.iter().all(has_verdict) {
        return Err(Problem::Interrupted);
    }
    let ended = results.iter().zip(&statuses).filter(|(_, status)| has_verdict(status));
    let parts =
        ended.map(|(own, _)| Part::read(&own.join(RESULT))).filter(|part| first.is_none() || part.is_ok());
    let parts = parts.collect::<Result<Vec<_>>>()?;
    if parts.is_empty() {
        return Err(Problem::usage(format!("a job failed, but could not write to {}", folder.display())));
    }
    let is_kept = out.is_some() || first.is_some();
    let status = merge::join(parts, Some(&*folder).filter(|_| is_kept), common)?;
    if out.is_none() && status == Status::Done {
        // Only this call has written there.
        let _ = std::fs::remove_dir_all(&folder).and_then(|()| std::fs::remove_dir("sparring-out"));
    }
    Ok(status)
}
