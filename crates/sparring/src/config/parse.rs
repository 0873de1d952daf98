//! The values of options, from text.

use std::time::Duration;

pub fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Such as `50ms`, `1.5s` or `2min`.
pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_secs(365 * 86_400) => Ok(time),
        Ok(_) => Err("expected at most a year".to_owned()),
        Err(_) => Err("expected a time with its unit, such as 50ms, 2s or 5min".to_owned()),
    }
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    duration(text)
        .and_then(|time| if time.is_zero() { Err("expected more than no time".to_owned()) } else { Ok(time) })
}

pub fn percent(text: &str) -> Result<f64, String> {
    let percent =
        text.trim_end_matches('%').parse().ok().filter(|percent| *percent > 0.0 && *percent <= 100.0);
    percent.ok_or_else(|| "expected a percentage above 0, up to 100".to_owned())
}

pub fn shard(text: &str) -> Result<(u32, u32), String> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, of)| Some((index.trim().parse::<u32>().ok()?, of.trim().parse::<u32>().ok()?)));
    let shard = numbers.filter(|(index, of)| (1..=*of).contains(index));
    shard.ok_or_else(|| "expected I/N with I from 1 to N, such as 2/4".to_owned())
}

pub fn pattern(text: &str) -> Result<String, String> {
    regex::bytes::Regex::new(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}
