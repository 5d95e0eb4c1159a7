//! Numbers. The engines compute with binary floats of 53 to 512 bits. These are fractions, which
//! note where the engines would round.

use super::{Outcome, invalid, unknown};
use std::cmp::Ordering;

#[derive(Clone, Copy)]
pub struct Number {
    numerator: i128,
    /// Positive, and without a factor in common with the numerator.
    denominator: i128,
    precision: Precision,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precision {
    /// What a function such as `length` gives. It may have only 53 bits.
    Short,
    /// What is read from text, with 512 bits.
    Long,
    /// The engines hold a number very near this one. It can be compared, but not printed.
    Rounded,
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        (self.numerator, self.denominator) == (other.numerator, other.denominator)
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self { numerator: whole.into(), denominator: 1, precision: Precision::Short }
    }
}

/// The result of checked arithmetic.
fn fits<T>(result: Option<T>) -> Outcome<T> {
    result.ok_or_else(|| unknown("a number with this many digits"))
}

fn rounded<T>() -> Outcome<T> {
    Err(unknown("the exact result of this arithmetic"))
}

impl Number {
    fn new(numerator: i128, denominator: i128, precision: Precision) -> Outcome<Self> {
        let (mut factor, mut rest) = (fits(numerator.checked_abs())?, denominator);
        while rest != 0 {
            (factor, rest) = (rest, factor % rest);
        }
        Ok(Self { numerator: numerator / factor, denominator: denominator / factor, precision })
    }

    pub fn parse(text: &str) -> Outcome<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
        let digits = format!("{whole}{fraction}");
        if !is_digits(&digits) || !is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
        {
            // The engines also read infinity, and a binary exponent as in `1p4`.
            let starts_as_number = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
            if matches!(unsigned, "Inf" | "inf") || (starts_as_number && text.contains(['p', 'P']))
            {
                return Err(unknown("this kind of number"));
            }
            return Err(invalid("expected a number, found a string that holds none"));
        }
        let shift = i64::from(fits(exponent.parse::<i32>().ok())?) - fraction.len() as i64;
        let power = fits(u32::try_from(shift.abs()).ok().and_then(|n| 10_i128.checked_pow(n)))?;
        let digits: i128 = fits(digits.parse().ok())?;
        let number = if shift < 0 {
            Self::new(digits, power, Precision::Long)?
        } else {
            Self::new(fits(digits.checked_mul(power))?, 1, Precision::Long)?
        };
        if text.starts_with('-') { number.negated() } else { Ok(number) }
    }

    pub fn from_whole(whole: i128) -> Outcome<Self> {
        Self::new(whole, 1, Precision::Short)
    }

    /// For a result of `log` or `pow`, whose last bits differ between libraries.
    pub fn near(float: f64) -> Outcome<Self> {
        if !(1e-6..1e12).contains(&float.abs()) {
            return rounded();
        }
        Ok(Self { precision: Precision::Rounded, ..Self::parse(&format!("{float:.15e}"))? })
    }

    pub fn is_rounded(self) -> bool {
        self.precision == Precision::Rounded
    }

    /// Whether a binary float can hold it, as it can 0.5 but not 0.1.
    pub fn is_binary(self) -> bool {
        !self.is_rounded() && self.denominator.count_ones() == 1
    }

    pub fn is_negative(self) -> bool {
        self.numerator < 0
    }

    pub fn float(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }

    pub fn whole(self) -> Outcome<i128> {
        match self.denominator {
            _ if self.is_rounded() => rounded(),
            1 => Ok(self.numerator),
            _ => Err(invalid("expected a whole number, found a fraction")),
        }
    }

    /// In full, and without an exponent.
    pub fn text(self) -> Outcome<String> {
        if self.is_rounded() {
            return rounded();
        }
        let mut text = if self.is_negative() { "-" } else { "" }.to_owned();
        text += &(self.numerator.abs() / self.denominator).to_string();
        let mut rest = self.numerator.abs() % self.denominator;
        if rest != 0 {
            text.push('.');
        }
        while rest != 0 {
            rest = fits(rest.checked_mul(10))?;
            text += &(rest / self.denominator).to_string();
            rest %= self.denominator;
        }
        Ok(text)
    }

    pub fn negated(self) -> Outcome<Self> {
        if self.numerator == 0 {
            return Err(unknown("a negative zero"));
        }
        Ok(Self { numerator: -self.numerator, ..self })
    }

    pub fn abs(self) -> Self {
        Self { numerator: self.numerator.abs(), ..self }
    }

    pub fn compare(self, other: Self) -> Outcome<Ordering> {
        let is_close = (self.float() - other.float()).abs() <= self.float().abs() * 1e-12;
        if is_close && (self.is_rounded() || other.is_rounded()) {
            return rounded();
        }
        let (left, right) = self.over_one_denominator(other)?;
        Ok(left.cmp(&right))
    }

    pub fn floor(self) -> Outcome<Self> {
        let below = self.numerator.div_euclid(self.denominator);
        if self.is_rounded() {
            self.compare(Self::from_whole(below)?)?;
            self.compare(Self::from_whole(fits(below.checked_add(1))?)?)?;
            return Self::from_whole(below);
        }
        Self::new(below, 1, self.precision)
    }

    pub fn ceil(self) -> Outcome<Self> {
        let floor = Self { numerator: -self.numerator, ..self }.floor()?;
        Ok(Self { numerator: -floor.numerator, ..floor })
    }

    pub fn plus(self, other: Self) -> Outcome<Self> {
        let (left, right) = self.over_one_denominator(other)?;
        let denominator = self.denominator.checked_mul(other.denominator);
        let sum = self.result(other, left.checked_add(right), denominator)?;
        // Where large parts cancel each other, their rounding is no longer small beside the rest.
        if sum.is_rounded() && sum.float().abs() < self.float().abs() / 10.0 {
            return rounded();
        }
        Ok(sum)
    }

    pub fn minus(self, other: Self) -> Outcome<Self> {
        self.plus(Self { numerator: -other.numerator, ..other })
    }

    pub fn times(self, other: Self) -> Outcome<Self> {
        let numerator = self.numerator.checked_mul(other.numerator);
        if numerator == Some(0) && (self.is_negative() || other.is_negative()) {
            return Err(unknown("a negative zero"));
        }
        self.result(other, numerator, self.denominator.checked_mul(other.denominator))
    }

    pub fn divided_by(self, other: Self) -> Outcome<Self> {
        if other.numerator == 0 {
            return Err(unknown("the result of a division by zero"));
        }
        let (left, right) = self.over_one_denominator(other)?;
        if left == 0 && other.is_negative() {
            return Err(unknown("a negative zero"));
        }
        self.result(other, Some(left * right.signum()), Some(right.abs()))
    }

    pub fn remainder(self, other: Self) -> Outcome<Self> {
        let quotient = self.divided_by(other)?;
        let times = if quotient.is_negative() { quotient.ceil()? } else { quotient.floor()? };
        // The engines round the product to the precision of the left side.
        let is_short = self.precision == Precision::Short;
        if !self.is_binary() || !other.is_binary() || (is_short && self.numerator.abs() >= 1 << 40)
        {
            return rounded();
        }
        let taken = other.result(
            times,
            other.numerator.checked_mul(times.numerator),
            Some(other.denominator),
        )?;
        let rest = self.minus(taken)?;
        Self::new(rest.numerator, rest.denominator, rest.precision.min(self.precision))
    }

    /// The numerators that the two have over the product of their denominators.
    fn over_one_denominator(self, other: Self) -> Outcome<(i128, i128)> {
        let left = fits(self.numerator.checked_mul(other.denominator))?;
        Ok((left, fits(other.numerator.checked_mul(self.denominator))?))
    }

    /// The result of an operation on `self` and `other`, marked if the engines round it.
    fn result(
        self,
        other: Self,
        numerator: Option<i128>,
        denominator: Option<i128>,
    ) -> Outcome<Self> {
        let precision = self.precision.max(other.precision);
        let result = Self::new(fits(numerator)?, fits(denominator)?, precision)?;
        let has_room = precision == Precision::Long
            || (result.numerator.abs() < 1 << 53 && result.denominator == 1)
            || (result.numerator.abs() < 1 << 24 && result.denominator <= 1 << 10);
        if self.is_binary() && other.is_binary() && result.is_binary() && has_room {
            return Ok(result);
        }
        Ok(Self { precision: Precision::Rounded, ..result })
    }
}
