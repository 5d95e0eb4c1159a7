use crate::{
    Report,
    report::{Case, Status},
};
use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};
use std::{collections::BTreeMap, io};

type Xml = Writer<Vec<u8>>;

impl Report<'_> {
    /// A suite for each file, and a case for each `run` block.
    pub fn to_xml(&self) -> String {
        let mut suites: BTreeMap<&str, Vec<&Case>> = BTreeMap::new();
        self.cases.iter().for_each(|case| suites.entry(&case.file).or_default().push(case));
        let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
        // Writing to memory cannot fail.
        let _ = xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None))).and_then(
            |()| {
                group(
                    &mut xml,
                    "testsuites",
                    &self.name,
                    &self.cases.iter().collect::<Vec<_>>(),
                    |xml| {
                        let suite = |(file, cases): (&&str, &Vec<&Case>)| {
                            group(xml, "testsuite", file, cases, |xml| {
                                cases.iter().try_for_each(|case| write_case(xml, case))
                            })
                        };
                        suites.iter().try_for_each(suite)
                    },
                )
            },
        );
        String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n"
    }
}

fn group(
    xml: &mut Xml,
    tag: &str,
    name: &str,
    cases: &[&Case],
    content: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let count = |statuses: &[Status]| {
        cases.iter().filter(|case| statuses.contains(&case.status)).count().to_string()
    };
    let attributes = [
        ("name", printable(name)),
        ("tests", cases.len().to_string()),
        ("failures", count(&[Status::Failed])),
        ("errors", count(&[Status::Errored, Status::Unfinished])),
        ("skipped", count(&[Status::Skipped])),
    ];
    xml.create_element(tag)
        .with_attributes(attributes.iter().map(|(name, value)| (*name, value.as_str())))
        .write_inner_content(content)
        .map(drop)
}

fn write_case(xml: &mut Xml, case: &Case) -> io::Result<()> {
    let details: Vec<_> = case.diagnostics.iter().map(ToString::to_string).collect();
    let details = printable(&details.join("\n"));
    let first_error = case
        .diagnostics
        .iter()
        .find(|diagnostic| diagnostic.is_error())
        .map(|error| error.headline());
    let (tag, message) = match case.status {
        Status::Passed => ("system-out", None),
        Status::Skipped => ("skipped", None),
        Status::Failed => {
            ("failure", Some(first_error.unwrap_or_else(|| "the run failed".to_owned())))
        }
        Status::Errored | Status::Unfinished => {
            ("error", Some(first_error.unwrap_or_else(|| "the run did not finish".to_owned())))
        }
    };
    let attributes = [
        ("name", printable(&case.name)),
        ("classname", printable(&case.file)),
        ("time", format!("{:.3}", case.seconds)),
    ];
    let element = xml
        .create_element("testcase")
        .with_attributes(attributes.iter().map(|(name, value)| (*name, value.as_str())));
    if case.status == Status::Passed && details.is_empty() {
        return element.write_empty().map(drop);
    }
    let message = message.as_deref().map(printable);
    let outcome = |xml: &mut Xml| {
        let attribute = message.as_deref().map(|message| ("message", message));
        xml.create_element(tag)
            .with_attributes(attribute)
            .write_text_content(BytesText::new(&details))
            .map(drop)
    };
    element.write_inner_content(outcome).map(drop)
}

/// Drops colour codes, and replaces what XML cannot hold even when escaped.
fn printable(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or("");
    let rest = parts.map(|part| {
        let after_parameters = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        after_parameters.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(part)
    });
    let is_forbidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    [first].into_iter().chain(rest).collect::<String>().replace(is_forbidden, "\u{fffd}")
}
