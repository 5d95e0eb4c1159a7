//! Numbers.

use super::{MANY, Row};
use crate::eval::{Outcome, Typed, invalid, number::Number, types::Type, unknown};
use std::{cmp::Ordering, num::IntErrorKind};

pub const FUNCTIONS: &[Row] = &[
    ("abs", 1..=1, |a| Ok(a[0].number()?.abs().into())),
    ("ceil", 1..=1, |a| Ok(a[0].number()?.ceil()?.into())),
    ("floor", 1..=1, |a| Ok(a[0].number()?.floor()?.into())),
    ("log", 2..=2, |a| log(a[0].number()?, a[1].number()?).map(Typed::from)),
    ("max", 1..=MANY, |a| extreme(a, Ordering::Greater)),
    ("min", 1..=MANY, |a| extreme(a, Ordering::Less)),
    ("parseint", 2..=2, parseint),
    ("pow", 2..=2, |a| pow(a[0].number()?, a[1].number()?).map(Typed::from)),
    ("range", 1..=3, range),
    ("signum", 1..=1, |a| Ok(Number::from(a[0].whole()?.signum()).into())),
    ("sum", 1..=1, sum),
];

fn numbers(values: &[Typed]) -> Outcome<Vec<Number>> {
    values.iter().map(Typed::number).collect()
}

fn extreme(arguments: &[Typed], wanted: Ordering) -> Outcome {
    let mut best = arguments[0].number()?;
    for number in numbers(&arguments[1..])? {
        if number.compare(best)? == wanted {
            best = number;
        }
    }
    Ok(best.into())
}

fn log(number: Number, base: Number) -> Outcome<Number> {
    // Up to here, the logarithm of a power of two comes out whole.
    if let (Ok(whole @ 1..=0x1000_0000), Ok(2)) = (number.whole(), base.whole())
        && whole.count_ones() == 1
    {
        return Ok(i64::from(whole.ilog2()).into());
    }
    if (number.float() - 1.0).abs() < 0.01 || (base.float() - 1.0).abs() < 0.01 {
        return Err(unknown("this logarithm"));
    }
    Number::near(number.float().ln() / base.float().ln())
}

fn pow(base: Number, power: Number) -> Outcome<Number> {
    if let (Ok(base), Ok(power @ 0..=127)) = (base.whole(), power.whole())
        && let Some(result) = base.checked_pow(power as u32)
        && result.unsigned_abs() < 1 << 53
    {
        return Number::from_whole(result);
    }
    if power.float().abs() > 100.0 {
        return Err(unknown("this power"));
    }
    Number::near(base.float().powf(power.float()))
}

fn parseint(arguments: &[Typed]) -> Outcome {
    let Typed::String(_) = &arguments[0] else { return Err(arguments[0].mistyped("a string")) };
    let base = match arguments[1].whole()? {
        base @ 2..=36 => base as u32,
        37..=62 => return Err(unknown("a number in a base above 36")),
        _ => return Err(invalid("the base must be from 2 to 62")),
    };
    match i128::from_str_radix(&arguments[0].text()?, base).map_err(|why| *why.kind()) {
        Ok(whole) => Ok(Number::from_whole(whole)?.into()),
        Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(unknown("a number with this many digits"))
        }
        Err(_) => Err(invalid(format!("this string is no number in base {base}"))),
    }
}

fn range(arguments: &[Typed]) -> Outcome {
    let given = numbers(arguments)?;
    let (mut next, end) =
        if let [end] = given[..] { (0.into(), end) } else { (given[0], given[1]) };
    let direction = end.compare(next)?;
    let step = given.get(2).copied().unwrap_or(if direction.is_lt() { -1 } else { 1 }.into());
    let step_direction = step.compare(0.into())?;
    if step_direction.is_eq() {
        return Err(unknown("a range with a step of zero"));
    }
    if direction == step_direction.reverse() {
        return Err(invalid("the step leads away from the end of the range"));
    }
    let mut items = Vec::new();
    while end.compare(next)? == step_direction {
        if items.len() == 1024 {
            return Err(invalid("a range may have at most 1024 elements"));
        }
        items.push(next.into());
        next = next.plus(step)?;
    }
    Ok(Typed::List(Type::Number, items.into()))
}

fn sum(arguments: &[Typed]) -> Outcome {
    let mut numbers = numbers(arguments[0].items()?)?.into_iter();
    let first = numbers.next().ok_or_else(|| invalid("the list is empty"))?;
    Ok(numbers.try_fold(first, Number::plus)?.into())
}
