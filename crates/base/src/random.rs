//! Values that nobody can guess.

use crate::{Result, problem};

/// That many random bytes from the operating system, as twice as many hexadecimal digits.
pub fn hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|why| problem!("cannot get random bytes: {why}"))?;
    Ok(hex::encode(random))
}
