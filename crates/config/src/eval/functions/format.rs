//! `format` and `formatlist`.

use super::{encodings::json, strings::characters};
use crate::eval::{
    Outcome, Typed, invalid, number::Number, typed::check_size, types::Type, unknown,
};

/// One `%…` of a format.
struct Verb<'a> {
    flags: &'a str,
    width: Option<usize>,
    precision: Option<usize>,
    /// Which argument it takes, from 1, if it names one.
    position: Option<usize>,
    letter: char,
}

pub fn format(arguments: &[Typed]) -> Outcome {
    let (template, values) = (arguments[0].path()?, &arguments[1..]);
    let (mut rest, mut result, mut next, mut used) = (template.as_str(), String::new(), 1, 0);
    // The engines skip the call if an argument is a bare null, and never learn its result.
    if values.contains(&Typed::NULL) {
        return Err(unknown("format() of null"));
    }
    while let Some((literal, after)) = rest.split_once('%') {
        result.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        rest = after;
        let verb = Verb::take(&mut rest)?;
        let position = verb.position.unwrap_or(next);
        let value = position.checked_sub(1).and_then(|index| values.get(index));
        result += &verb.apply(value.ok_or_else(|| invalid("this call has too few arguments"))?)?;
        check_size(result.len())?;
        (next, used) = (position + 1, used.max(position));
    }
    if used < values.len() {
        return Err(invalid("this call has too many arguments"));
    }
    Ok((result + rest).into())
}

pub fn formatlist(arguments: &[Typed]) -> Outcome {
    arguments[0].text()?;
    let mut lengths = arguments.iter().filter_map(|argument| Some(argument.items().ok()?.len()));
    let length = lengths.next().unwrap_or(1);
    if lengths.any(|other| other != length) {
        return Err(invalid("the lists must be of one length"));
    }
    if arguments.contains(&Typed::NULL) {
        return Err(unknown("formatlist() of null"));
    }
    let (mut lines, mut size) = (Vec::new(), 0);
    for index in 0..length {
        let pick = |value: &Typed| value.items().map_or(value, |items| &items[index]).clone();
        let line = format(&Vec::from_iter(arguments.iter().map(pick)))?;
        size += line.size()?;
        check_size(size)?;
        lines.push(line);
    }
    Ok(Typed::List(Type::String, lines.into()))
}

fn take_while<'a>(rest: &mut &'a str, is_wanted: fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !is_wanted(c)).unwrap_or(rest.len()));
    taken
}

impl<'a> Verb<'a> {
    fn take(rest: &mut &'a str) -> Outcome<Self> {
        let unreadable = || unknown("the result of this format");
        let number = |rest: &mut &str| -> Outcome<usize> {
            let digits = take_while(rest, |c| c.is_ascii_digit());
            digits.parse::<u16>().map(usize::from).map_err(|_| unreadable())
        };
        let flags = take_while(rest, |c| "0#-+ ".contains(c));
        let (mut width, mut precision, mut position) = (None, None, None);
        if rest.starts_with(|c: char| c.is_ascii_digit()) {
            width = Some(number(rest)?);
        }
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(number(rest)?);
        }
        if let Some(after) = rest.strip_prefix('[').filter(|after| !after.starts_with('0')) {
            *rest = after;
            position = Some(number(rest)?);
            *rest = rest.strip_prefix(']').ok_or_else(unreadable)?;
        }
        let letter =
            rest.chars().next().filter(char::is_ascii_alphabetic).ok_or_else(unreadable)?;
        *rest = &rest[1..];
        Ok(Self { flags, width, precision, position, letter })
    }

    fn apply(&self, value: &Typed) -> Outcome<String> {
        let unsupported = || unknown("the result of this format");
        let is_plain = self.width.is_none() && self.precision.is_none();
        let text = match (self.letter, value) {
            ('s' | 'v', Typed::String(text)) if is_plain && self.flags.is_empty() => {
                text.to_string()
            }
            ('v', Typed::String(_)) if !self.flags.contains('#') => value.text()?,
            ('v', Typed::Number(number)) if !self.flags.contains('#') => {
                // Beyond these it gets an exponent.
                let size = number.float().abs();
                if size != 0.0 && !(1e-4..1e6).contains(&size) {
                    return Err(unsupported());
                }
                number.text()?
            }
            ('v', _) => json(value)?,
            ('t', _) => return Ok(value.bool()?.to_string()),
            ('s' | 'q', _) => {
                let mut text = value.text()?;
                if let Some(most @ 1..) = self.precision {
                    text = characters(&text)?.into_iter().take(most).collect();
                }
                if self.letter == 'q' { json(&text.into())? } else { text }
            }
            (_, _) if self.flags.contains('#') => return Err(unsupported()),
            ('b' | 'd' | 'o' | 'x' | 'X', _) if self.precision.is_none() => {
                let whole = value.number()?.whole()?;
                let digits = match (self.letter, whole.unsigned_abs()) {
                    ('b', size) => format!("{size:b}"),
                    ('o', size) => format!("{size:o}"),
                    ('x', size) => format!("{size:x}"),
                    ('X', size) => format!("{size:X}"),
                    (_, size) => size.to_string(),
                };
                return self.signed(whole < 0, &digits);
            }
            ('f', _) => {
                let number = value.number()?;
                let digits = with_decimals(number.abs(), self.precision.unwrap_or(6))?;
                return self.signed(number.is_negative(), &digits);
            }
            _ => return Err(unsupported()),
        };
        let Some(width) = self.width else { return Ok(text) };
        let missing = width.saturating_sub(characters(&text)?.len());
        let padding = if self.flags.contains('0') { "0" } else { " " }.repeat(missing);
        Ok(if self.flags.contains('-') { text + &padding } else { padding + &text })
    }

    fn signed(&self, is_negative: bool, digits: &str) -> Outcome<String> {
        let wanted_sign = ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
        let sign = if is_negative { "-" } else { wanted_sign.unwrap_or("") };
        let missing = self.width.unwrap_or(0).saturating_sub(sign.len() + digits.len());
        Ok(match (self.flags.contains('-'), self.flags.contains('0')) {
            (true, true) => return Err(unknown("the result of this format")),
            (true, false) => format!("{sign}{digits}{}", " ".repeat(missing)),
            (false, true) => format!("{sign}{}{digits}", "0".repeat(missing)),
            (false, false) => format!("{}{sign}{digits}", " ".repeat(missing)),
        })
    }
}

/// Rounds to the nearest. Halfway between two, the engines' binary float decides.
fn with_decimals(number: Number, decimals: usize) -> Outcome<String> {
    let scaled = number.times(Number::parse(&format!("1e{decimals}"))?)?;
    let raised = scaled.plus(Number::parse("0.5")?)?;
    let mut nearest = raised.floor()?.whole()?;
    if raised.whole().is_ok() {
        nearest -= nearest % 2;
    }
    let digits = format!("{nearest:0>width$}", width = decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    Ok(if decimals == 0 { digits } else { format!("{whole}.{fraction}") })
}
