//! YAML. The engines use a port of libyaml too, and read its scalars by rules of their own.

use crate::eval::{
    Outcome, Stop, Typed, invalid,
    number::Number,
    typed::{MAX_NESTING, Members},
    unknown,
};
use libyaml_safer::{EventData, Parser, ScalarStyle};
use std::collections::HashMap;

pub fn decode(text: &str) -> Outcome {
    // The parser panics on a tag that a comma follows.
    let may_be_tag = |(at, _): (usize, &str)| {
        let word = text[at..].split_whitespace().next().unwrap_or("");
        word.contains(',') && !text[..at].ends_with(char::is_alphanumeric)
    };
    if text.match_indices('!').any(may_be_tag) {
        return Err(unknown("a YAML value with a tag"));
    }
    // The parser needs the last line to end.
    let last_line = text.rsplit('\n').next().unwrap_or("");
    let ended = format!("{text}{}", if last_line.is_empty() { "" } else { "\n" });
    let mut reader = Reader {
        parser: Parser::new(),
        anchors: HashMap::new(),
        last_line,
        lines: ended.matches('\n').count() as u64,
    };
    reader.parser.set_input(ended.as_bytes());
    reader.next()?;
    let EventData::DocumentStart { .. } = reader.next()? else {
        return Err(invalid("the YAML has no document"));
    };
    let value = reader.value(0)?.ok_or_else(unreadable)?;
    reader.next()?;
    match reader.next()? {
        EventData::StreamEnd => Ok(value),
        _ => Err(invalid("the YAML has more than one document")),
    }
}

fn unreadable() -> Stop {
    unknown("the value of this YAML")
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    anchors: HashMap<String, Typed>,
    /// What follows the last line break, before we have added one.
    last_line: &'a str,
    lines: u64,
}

impl Reader<'_> {
    fn next(&mut self) -> Outcome<EventData> {
        // The engines' older libyaml may accept what this one refuses.
        let mut event = self.parser.parse().map_err(|why| {
            let line = why.problem_mark().map_or(1, |mark| mark.line + 1);
            unknown(&format!("the value of YAML with a mistake in line {line}"))
        })?;
        if let EventData::Scalar {
            value, style: ScalarStyle::Literal | ScalarStyle::Folded, ..
        } = &mut event.data
            && !self.last_line.is_empty()
            && event.end_mark.line >= self.lines
            && value.ends_with('\n')
        {
            // The line break that we have added is no part of a block of text.
            if self.last_line.trim().is_empty() || self.last_line.contains('\r') {
                return Err(unknown("a block of text that ends YAML with half a line"));
            }
            value.pop();
        }
        Ok(event.data)
    }

    /// `None` at the end of a sequence or a mapping.
    fn value(&mut self, depth: usize) -> Outcome<Option<Typed>> {
        if depth > MAX_NESTING {
            return Err(unknown("a value nested this deeply"));
        }
        let (anchor, value) = match self.next()? {
            EventData::SequenceEnd | EventData::MappingEnd => return Ok(None),
            EventData::Alias { anchor } => {
                (None, self.anchors.get(&anchor).ok_or_else(unreadable)?.clone())
            }
            EventData::Scalar { anchor, tag, value, style, .. } => match tag.as_deref() {
                None if style == ScalarStyle::Plain => (anchor, plain(&value)?),
                None | Some("tag:yaml.org,2002:str") => (anchor, value.into()),
                Some(_) => return Err(unknown("a YAML value with a tag")),
            },
            EventData::SequenceStart { anchor, tag: None, .. } => {
                anchor.iter().for_each(|name| drop(self.anchors.remove(name)));
                let mut items = Vec::new();
                while let Some(item) = self.value(depth + 1)? {
                    items.push(item);
                }
                (anchor, items.into())
            }
            EventData::MappingStart { anchor, tag: None, .. } => {
                anchor.iter().for_each(|name| drop(self.anchors.remove(name)));
                (anchor, self.mapping(depth)?)
            }
            _ => return Err(unknown("a YAML value with a tag")),
        };
        if let Some(anchor) = anchor {
            value.size()?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some(value))
    }

    fn mapping(&mut self, depth: usize) -> Outcome {
        let mut members = Members::new();
        while let Some(key) = self.value(depth + 1)? {
            let (name, value) = (key.text()?, self.value(depth + 1)?.ok_or_else(unreadable)?);
            if name == "<<" {
                // Newer engines may merge a list of mappings.
                members.extend(value.members().map_err(Stop::uncaught)?.clone());
            } else {
                members.insert(name, value);
            }
        }
        Ok(members.into())
    }
}

fn plain(text: &str) -> Outcome {
    let is_one_of = |words: &str| words.split(' ').any(|word| word == text);
    if text.is_empty() || is_one_of("~ null Null NULL") {
        return Ok(Typed::NULL);
    }
    if is_one_of("y Y yes Yes YES on On ON true True TRUE") {
        return Ok(true.into());
    }
    if is_one_of("n N no No NO off Off OFF false False FALSE") {
        return Ok(false.into());
    }
    if matches!(&*text.trim_start_matches(['+', '-']).to_lowercase(), ".inf" | ".nan") {
        return Err(unknown("this kind of number"));
    }
    for (prefix, base) in [("0o", 8), ("0x", 16)] {
        if let Some(digits) = text.strip_prefix(prefix)
            && !digits.is_empty()
            && digits.chars().all(|digit| digit.is_digit(base))
        {
            let whole = i64::from_str_radix(digits, base).map_err(|_| unreadable())?;
            return Ok(Number::from(whole).into());
        }
    }
    if text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c)) {
        match Number::parse(text) {
            Err(Stop::Invalid(_)) => {}
            number => return number.map(Typed::from),
        }
    }
    timestamp(text).unwrap_or_else(|| Ok(text.into()))
}

/// The engines rewrite a date, or a date with a time, in the form of RFC 3339.
fn timestamp(text: &str) -> Option<Outcome> {
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
    let [year, month, day] = Vec::from_iter(date.split('-'))[..] else { return None };
    let is_number = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_digit());
    if year.len() != 4 || month.len() > 2 || day.len() > 2 || !is_number(&date.replace('-', "")) {
        return None;
    }
    let date =
        jiff::civil::Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?;
    if !text.contains(['T', 't', ' ']) {
        return Some(Ok(format!("{date}T00:00:00Z").into()));
    }
    if !time.contains(':') {
        return None;
    }
    Some(super::time::normalized(&format!("{date}T{time}")).map_err(|_| unreadable()))
}

pub fn encode(value: &Typed) -> Outcome<String> {
    let mut text = String::new();
    write(value, 0, &mut text)?;
    // A bare scalar is followed by the end of its document.
    let is_bare = matches!(value, Typed::Null(_) | Typed::Bool(_) | Typed::Number(_));
    Ok(text + if is_bare { "...\n" } else { "" })
}

/// Goes on in the current line, and ends the last one.
fn write(value: &Typed, indent: usize, text: &mut String) -> Outcome<()> {
    let Ok(pairs) = value.pairs() else {
        *text += &(scalar(value, text)? + "\n");
        return Ok(());
    };
    let is_mapping = value.members().is_ok();
    if pairs.is_empty() {
        *text += if is_mapping { "{}\n" } else { "[]\n" };
    }
    for (index, (key, item)) in pairs.iter().enumerate() {
        *text += &" ".repeat(if index == 0 { 0 } else { indent });
        let mut inner = indent + 2;
        if !is_mapping {
            *text += "- ";
        } else if item.pairs().is_ok_and(|pairs| !pairs.is_empty()) {
            // A sequence is not indented below its key.
            inner = if item.members().is_ok() { inner } else { indent };
            *text += &format!("{}:\n{}", scalar(key, text)?, " ".repeat(inner));
        } else {
            *text += &format!("{}: ", scalar(key, text)?);
        }
        write(item, inner, text)?;
    }
    Ok(())
}

/// `before` is all that has been written.
fn scalar(value: &Typed, before: &str) -> Outcome<String> {
    let Typed::String(text) = value else { return super::encodings::json(value) };
    let quoted = serde_json::Value::from(&**text).to_string();
    let column = before.len() - before.rfind('\n').map_or(0, |end| end + 1);
    let is_usual = |c: char| matches!(c, ' '..='~') || (c.is_alphanumeric() && c <= '\u{d7ff}');
    let may_be_folded = column + quoted.len() > if text.contains(' ') { 80 } else { 128 };
    if may_be_folded || !text.chars().all(is_usual) {
        return Err(unknown("how yamlencode() writes a long or unusual string"));
    }
    Ok(quoted)
}
