//! Dates and times that are given. The current time is never known.

use super::Row;
use crate::eval::{Outcome, Stop, Typed, invalid, number::Number, unknown};
use jiff::{SignedDuration, civil::DateTime};

pub const FUNCTIONS: &[Row] = &[
    ("formatdate", 2..=2, |a| formatdate(&a[0].text()?, Time::parse(&a[1].text()?)?)),
    ("timeadd", 2..=2, |a| timeadd(Time::parse(&a[0].text()?)?, &a[1].text()?)),
    ("timecmp", 2..=2, |a| timecmp(Time::parse(&a[0].text()?)?, Time::parse(&a[1].text()?)?)),
];

#[derive(Clone, Copy)]
struct Time {
    local: DateTime,
    /// Minutes ahead of UTC.
    offset: i64,
}

fn unusual() -> Stop {
    unknown("a time that is written in this way")
}

impl Time {
    /// Reads the strict form of RFC 3339.
    fn parse(text: &str) -> Outcome<Self> {
        let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
        let Some(rest) = shape.strip_prefix("0000-00-00T00:00:00") else {
            let may_be_time = shape.starts_with("0000-00-00T");
            return Err(if may_be_time { unusual() } else { invalid("this is no RFC 3339 time") });
        };
        let zone = rest.strip_prefix(".0").map_or(rest, |rest| rest.trim_start_matches('0'));
        let (local, written_zone) = text.split_at(text.len() - zone.len());
        let number = |at: usize| written_zone[at..at + 2].parse::<i64>().unwrap_or(0);
        let offset = match zone {
            "Z" => 0,
            "+00:00" | "-00:00" if number(1) < 24 && number(4) < 60 => number(1) * 60 + number(4),
            _ => return Err(unusual()),
        };
        // jiff takes a leap second for the second before it.
        let local = local.parse().ok().filter(|_| &text[17..19] != "60").ok_or_else(unusual)?;
        Ok(Self { local, offset: if zone.starts_with('-') { -offset } else { offset } })
    }

    fn zone(self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    fn short_zone(self) -> String {
        if self.offset == 0 { "Z".to_owned() } else { self.zone(":") }
    }

    fn text(self) -> Typed {
        format!("{}{}", self.local.strftime("%Y-%m-%dT%H:%M:%S"), self.short_zone()).into()
    }
}

/// The time as the engines write it.
pub fn normalized(text: &str) -> Outcome {
    Time::parse(text).map(Time::text)
}

fn timecmp(first: Time, second: Time) -> Outcome {
    let zones = SignedDuration::from_mins(first.offset - second.offset);
    Ok(Number::from(first.local.duration_since(second.local).cmp(&zones) as i64).into())
}

fn timeadd(time: Time, duration: &str) -> Outcome {
    let local = time.local.checked_add(SignedDuration::from_nanos(nanoseconds(duration)?));
    let local = local.ok().filter(|local| local.year() >= 0);
    Ok(Time { local: local.ok_or_else(|| unknown("a time this far off"))?, ..time }.text())
}

/// Reads a duration such as `-1h30m`.
fn nanoseconds(duration: &str) -> Outcome<i64> {
    let malformed = || invalid("this is no duration, such as 1h30m");
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut sum) =
        (duration.strip_prefix(['+', '-']).unwrap_or(duration), Number::from(0));
    if rest.is_empty() {
        return Err(malformed());
    }
    if rest == "0" {
        return Ok(0);
    }
    while !rest.is_empty() {
        let (amount, after) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(malformed)?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (power, times) = match unit {
            "ns" => (0, 1),
            "us" | "µs" | "μs" => (3, 1),
            "ms" => (6, 1),
            "s" => (9, 1),
            "m" => (9, 60),
            "h" => (9, 3600),
            _ => return Err(malformed()),
        };
        sum = sum.plus(Number::parse(&format!("{amount}e{power}"))?.times(times.into())?)?;
    }
    let sum = Typed::from(sum).whole().map_err(Stop::uncaught)?;
    Ok(if duration.starts_with('-') { -sum } else { sum })
}

fn formatdate(mut format: &str, time: Time) -> Outcome {
    let mut result = String::new();
    while let Some(first) = format.chars().next() {
        if let Some(rest) = format.strip_prefix("''") {
            result.push('\'');
            format = rest;
        } else if first == '\'' {
            // A doubled quote ends one piece of the literal and starts the next.
            let mut pieces = Vec::new();
            while let Some(quoted) = format.strip_prefix('\'') {
                let piece;
                (piece, format) = quoted.split_once('\'').ok_or_else(unusual)?;
                pieces.push(piece);
            }
            result += &pieces.join("'");
        } else {
            let run;
            (run, format) = format.split_at(format.len() - format.trim_start_matches(first).len());
            result += &if first.is_ascii_alphabetic() { field(run, time)? } else { run.to_owned() };
        }
    }
    Ok(result.into())
}

fn field(letters: &str, time: Time) -> Outcome<String> {
    let directive = match letters {
        "YYYY" => "%Y",
        "YY" => return Ok(format!("{:02}", time.local.year() % 100)),
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DD" => "%d",
        "D" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" => "%H",
        "h" => "%-H",
        "HH" => "%I",
        "H" => "%-I",
        "AA" => "%p",
        "aa" => "%P",
        "mm" => "%M",
        "m" => "%-M",
        "ss" => "%S",
        "s" => "%-S",
        "ZZZZZ" => return Ok(time.zone(":")),
        "ZZZ" if time.offset == 0 => "UTC",
        "ZZZZ" | "ZZZ" => return Ok(time.zone("")),
        "Z" => return Ok(time.short_zone()),
        _ => return Err(invalid(format!("{letters:?} is no part of a date format"))),
    };
    Ok(time.local.strftime(directive).to_string())
}
