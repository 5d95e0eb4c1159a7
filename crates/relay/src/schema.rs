//! A provider's reply to the request for its schema, which both protocols lay out alike.

use crate::Words;
use serde::{Deserialize, Serialize};
use tf_base::{Result, problem};

/// The engine decodes a smaller schema in less time than we would save.
pub const SMALLEST_TO_CUT: usize = 200_000;

/// The reply's maps from the name of a type: resources, data sources, ephemeral resources, lists and actions.
const MAPS_OF_TYPES: [usize; 5] = [2, 3, 8, 9, 11];
/// Its other maps: functions and state stores.
const OTHER_MAPS: [usize; 2] = [7, 10];
const MAP_KEY: usize = 1;
const CAPABILITIES: usize = 6;
const SCHEMA_IS_OPTIONAL: usize = 2;

/// Saved plans hold this, so every later release has to read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Schema {
    /// 5 or 6.
    pub protocol: u8,
    #[serde(with = "hex")]
    pub(crate) message: Vec<u8>,
    /// The reply to a second request, if the engine has made that.
    pub(crate) identities: Option<Identities>,
}

/// The schemas of the resources' identities.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Identities {
    /// The provider is older than they are.
    Unimplemented,
    Message(#[serde(with = "hex")] Vec<u8>),
}

/// One field of a protobuf message.
struct Field<'a> {
    number: usize,
    /// With its tag.
    whole: &'a [u8],
    value: &'a [u8],
}

impl Schema {
    pub(crate) fn new(protocol: u8, message: Vec<u8>) -> Self {
        Self { protocol, message, identities: None }
    }

    /// The form that is saved: the protocol in one byte, and then the reply. A provider sends its maps
    /// in a random order, so they are sorted, or no two machines would share a check's result.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut sorted = fields(&self.message)?;
        sorted.sort_by_key(|field| {
            let is_entry =
                MAPS_OF_TYPES.contains(&field.number) || OTHER_MAPS.contains(&field.number);
            (field.number, if is_entry { field.value } else { &[] })
        });
        let parts = sorted.iter().flat_map(|field| field.whole);
        Ok([self.protocol].iter().chain(parts).copied().collect())
    }

    pub fn from_bytes(saved: &[u8]) -> Result<Self> {
        match saved {
            [protocol @ (5 | 6), message @ ..] => Ok(Self::new(*protocol, message.to_vec())),
            _ => Err(problem!("there is no saved schema")),
        }
    }

    /// Keeps the types that the configuration or one of the states names, and those that the engine may suggest.
    pub fn cut(&self, configuration: &Words, states: &[&Words]) -> Result<Self> {
        if self.message.len() < SMALLEST_TO_CUT {
            return Ok(self.clone());
        }
        let written = configuration.by_length();
        self.keep(|name| {
            configuration.may_name(name)
                || states.iter().any(|state| state.may_name(name))
                || written.could_mean(name)
        })
    }

    /// Leaves out the types that are not used. All else stays as it is, also what is newer than this code.
    fn keep(&self, is_used: impl Fn(&str) -> bool) -> Result<Self> {
        let mut message = Vec::new();
        for field in fields(&self.message)? {
            let is_unused_type = MAPS_OF_TYPES.contains(&field.number)
                && fields(field.value)?.iter().any(|part| {
                    part.number == MAP_KEY && !is_used(&String::from_utf8_lossy(part.value))
                });
            if !is_unused_type {
                message.extend_from_slice(field.whole);
            }
        }
        Ok(Self::new(self.protocol, message))
    }

    /// Whether the provider promises to work without having been asked for its schema.
    pub(crate) fn is_optional(&self) -> bool {
        let all = fields(&self.message).unwrap_or_default();
        let capabilities = all.iter().filter(|field| field.number == CAPABILITIES);
        let mut flags = capabilities.flat_map(|field| fields(field.value).unwrap_or_default());
        flags.any(|flag| flag.number == SCHEMA_IS_OPTIONAL && flag.value == [1])
    }
}

/// Generated types would drop the fields that they do not know, so this works on the wire format.
fn fields(mut message: &[u8]) -> Result<Vec<Field<'_>>> {
    let damaged = || problem!("the schema is damaged");
    let varint = |rest: &mut &[u8]| prost::decode_length_delimiter(rest).map_err(|_| damaged());
    let mut found = Vec::new();
    while !message.is_empty() {
        let mut rest = message;
        let tag = varint(&mut rest)?;
        let length = match tag & 7 {
            0 => 1 + rest.iter().take_while(|byte| **byte >= 0x80).count(),
            1 => 8,
            2 => varint(&mut rest)?,
            5 => 4,
            _ => return Err(damaged()),
        };
        let (value, rest) = rest.split_at_checked(length).ok_or_else(damaged)?;
        found.push(Field {
            number: tag >> 3,
            whole: &message[..message.len() - rest.len()],
            value,
        });
        message = rest;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, value.len() as u8], value].concat()
    }

    fn entry(map: u8, name: &str) -> Vec<u8> {
        field(map, &[field(1, name.as_bytes()), field(2, b"its schema")].concat())
    }

    #[test]
    fn only_unused_types_go() {
        let kept = [
            field(1, b"provider"),
            entry(2, "used"),
            field(6, &[16, 1]),
            entry(7, "function"),
            vec![15 << 3, 0x81, 1],
        ];
        let unused = [2, 3, 8, 9, 11].map(|map| entry(map, "unused"));
        let schema = Schema::new(5, [unused.concat(), kept.concat()].concat());
        let cut = Schema::from_bytes(&schema.to_bytes().unwrap())
            .unwrap()
            .keep(|name| name == "used")
            .unwrap();
        assert_eq!(cut.message, kept.concat());
        assert!(cut.is_optional());
        assert!(!Schema::new(6, field(6, &[8, 1])).is_optional());
    }

    #[test]
    fn a_damaged_schema_is_an_error() {
        let whole = entry(2, "used");
        for length in 1..whole.len() {
            assert!(Schema::new(5, whole[..length].to_vec()).keep(|_| true).is_err());
        }
        assert!(Schema::from_bytes(b"").is_err() && Schema::from_bytes(b"it failed").is_err());
    }
}
