//! Base64, JSON, CSV and URLs.

use super::{Row, yaml};
use crate::eval::{
    Outcome, Stop, Typed, invalid,
    number::Number,
    typed::{MAX_NESTING, MAX_SIZE, Members, check_size},
    types::Type,
    unknown,
};
use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, value::RawValue};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    rc::Rc,
};

pub const FUNCTIONS: &[Row] = &[
    ("base64decode", 1..=1, |a| utf8(from_base64(&a[0])?)),
    ("base64encode", 1..=1, |a| Ok(to_base64(a[0].text()?))),
    ("base64gunzip", 1..=1, base64gunzip),
    ("csvdecode", 1..=1, |a| csvdecode(&a[0].text()?)),
    ("jsondecode", 1..=1, |a| jsondecode(&a[0].text()?)),
    ("jsonencode", 1..=1, |a| json(&a[0]).map(Typed::from)),
    ("textdecodebase64", 2..=2, textdecodebase64),
    ("textencodebase64", 2..=2, textencodebase64),
    ("urldecode", 1..=1, |a| urldecode(&a[0].text()?)),
    ("urlencode", 1..=1, |a| Ok(urlencode(&a[0].text()?).into())),
    ("yamldecode", 1..=1, |a| yaml::decode(&a[0].text()?)),
    ("yamlencode", 1..=1, |a| yaml::encode(&a[0]).map(Typed::from)),
];

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub fn to_base64(bytes: impl AsRef<[u8]>) -> Typed {
    BASE64.encode(bytes).into()
}

fn from_base64(text: &Typed) -> Outcome<Vec<u8>> {
    BASE64.decode(text.text()?.replace(['\r', '\n'], "")).map_err(|_| invalid("this is not Base64"))
}

fn utf8(bytes: Vec<u8>) -> Outcome {
    String::from_utf8(bytes).map(Typed::from).map_err(|_| invalid("the result is not UTF-8"))
}

fn base64gunzip(arguments: &[Typed]) -> Outcome {
    let (packed, mut bytes) = (from_base64(&arguments[0])?, Vec::new());
    let mut reader = flate2::read::MultiGzDecoder::new(&packed[..]).take(MAX_SIZE as u64 + 1);
    if packed.is_empty() || reader.read_to_end(&mut bytes).is_err() {
        return Err(unknown("the content of what is no gzip"));
    }
    check_size(bytes.len())?;
    utf8(bytes).map_err(Stop::uncaught)
}

fn textencodebase64(arguments: &[Typed]) -> Outcome {
    let text = arguments[0].text()?;
    match arguments[1].text()?.as_str() {
        "UTF-8" => Ok(to_base64(text)),
        "UTF-16LE" => Ok(to_base64(Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)))),
        _ => Err(unknown("text in an encoding other than UTF-8 and UTF-16LE")),
    }
}

fn textdecodebase64(arguments: &[Typed]) -> Outcome {
    let bytes = from_base64(&arguments[0])?;
    let text = match (arguments[1].text()?.as_str(), bytes.as_chunks()) {
        ("UTF-8", _) => String::from_utf8(bytes.clone()).ok(),
        ("UTF-16LE", (pairs, [])) => {
            String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(u16::from_le_bytes))).ok()
        }
        _ => None,
    };
    let text = text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    text.map(Typed::from).ok_or_else(|| unknown("text that is neither UTF-8 nor UTF-16LE"))
}

fn urlencode(text: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');
    utf8_percent_encode(text, ESCAPED).to_string().replace(' ', "+")
}

fn urldecode(text: &str) -> Outcome {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(invalid("a % must be followed by two hexadecimal digits"));
    }
    utf8(percent_decode_str(&text.replace('+', " ")).collect()).map_err(Stop::uncaught)
}

/// JSON as the engines write it: numbers in full, and safe within HTML.
pub fn json(value: &Typed) -> Outcome<String> {
    Ok(match value {
        Typed::Null(_) => "null".to_owned(),
        Typed::String(_) => {
            let quoted = Value::from(value.text()?).to_string();
            ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(quoted, |quoted, sign| {
                quoted.replace(sign, &format!("\\u{:04x}", u32::from(sign)))
            })
        }
        Typed::Tuple(items) | Typed::List(_, items) | Typed::Set(_, items) => {
            format!("[{}]", items.iter().map(json).collect::<Outcome<Vec<_>>>()?.join(","))
        }
        Typed::Object(_) | Typed::Map(..) => {
            let member = |(name, value)| Ok(format!("{}:{}", json(&name)?, json(&value)?));
            let members = value.pairs()?.into_iter().map(member).collect::<Outcome<Vec<_>>>()?;
            format!("{{{}}}", members.join(","))
        }
        Typed::Bool(_) | Typed::Number(_) | Typed::Unknown(_) => value.text()?,
    })
}

fn jsondecode(text: &str) -> Outcome {
    match serde_json::from_str(text) {
        Ok(raw) => from_json(raw, 0),
        // Go lets some things pass after the value.
        Err(why) if why.to_string().starts_with("trailing characters") => {
            Err(unknown("JSON with something after it"))
        }
        Err(why) => Err(invalid(format!("this is not JSON: {why}"))),
    }
}

/// Works on the text, so that no number loses a digit.
fn from_json(raw: &RawValue, depth: usize) -> Outcome {
    let text = raw.get();
    let unreadable = |_| unknown("the value of this JSON");
    if depth > MAX_NESTING {
        return Err(unknown("a value nested this deeply"));
    }
    Ok(match text.as_bytes().first() {
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> =
                serde_json::from_str(text).map_err(unreadable)?;
            let member =
                |(name, raw): (String, _)| Ok((Typed::name(&name), from_json(raw, depth + 1)?));
            members.into_iter().map(member).collect::<Outcome<Members>>()?.into()
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(unreadable)?;
            Typed::Tuple(items.iter().map(|raw| from_json(raw, depth + 1)).collect::<Outcome<_>>()?)
        }
        Some(b'"') => serde_json::from_str::<String>(text).map_err(unreadable)?.into(),
        Some(b'n') => Typed::NULL,
        Some(b't' | b'f') => (text == "true").into(),
        _ => Number::parse(text)?.into(),
    })
}

fn csvdecode(text: &str) -> Outcome {
    let mut records = csv_records(text)?.into_iter();
    let names = records.next().ok_or_else(|| invalid("the CSV has no header"))?;
    let unique = BTreeSet::from_iter(&names);
    if unique.len() < names.len() {
        return Err(invalid("two columns of the CSV have one name"));
    }
    let row = |record: Vec<String>| {
        if record.len() != names.len() {
            return Err(invalid("the lines of the CSV differ in their number of fields"));
        }
        Ok(Members::from_iter(names.iter().cloned().zip(record.into_iter().map(Typed::from)))
            .into())
    };
    let kinds = names.iter().map(|name| (name.clone(), Type::String));
    Ok(Typed::List(
        Type::Object(Rc::new(kinds.collect())),
        records.map(row).collect::<Outcome<_>>()?,
    ))
}

/// Go refuses a stray quote, which CSV libraries for Rust accept.
fn csv_records(text: &str) -> Outcome<Vec<Vec<String>>> {
    let malformed = || invalid("a quote in the CSV is out of place");
    let text = text.strip_suffix('\r').unwrap_or(text).replace("\r\n", "\n");
    let (mut rest, mut records, mut record) =
        (text.trim_start_matches('\n'), Vec::new(), Vec::new());
    while !rest.is_empty() || !record.is_empty() {
        let mut pieces = Vec::new();
        // A doubled quote ends one piece of a field and starts the next.
        while let Some(quoted) = rest.strip_prefix('"') {
            let piece;
            (piece, rest) = quoted.split_once('"').ok_or_else(malformed)?;
            pieces.push(piece);
        }
        let bare;
        (bare, rest) = rest.split_at(rest.find([',', '\n']).unwrap_or(rest.len()));
        if bare.contains('"') || !(bare.is_empty() || pieces.is_empty()) {
            return Err(malformed());
        }
        record.push(pieces.join("\"") + bare);
        if let Some(next) = rest.strip_prefix(',') {
            rest = next;
        } else {
            records.push(std::mem::take(&mut record));
            rest = rest.trim_start_matches('\n');
        }
    }
    Ok(records)
}
