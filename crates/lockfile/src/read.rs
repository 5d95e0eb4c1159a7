use crate::Entry;
use hcl::edit::{
    Span,
    expr::Expression,
    structure::{Block, Structure},
};
use std::ops::Range;
use tf_address::ProviderAddress;
use tf_base::{Place, Problem, Result};

/// A lock together with its bytes, so that an edit can leave everything else as it was saved.
#[derive(Clone, Debug)]
pub struct Lock {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) blocks: Vec<Located>,
}

#[derive(Clone, Debug)]
pub(crate) struct Located {
    pub entry: Entry,
    pub span: Range<usize>,
    /// Each hash and where it starts, in the file's order.
    pub hashes: Vec<(String, usize)>,
}

/// What is wrong, and at which byte.
type Flaw = (usize, String);

impl Lock {
    /// `name` is the file as errors should call it.
    pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Self, Problem> {
        let mut lock = Self { name: name.to_owned(), bytes, blocks: Vec::new() };
        match read_blocks(&plain_text(&lock.bytes)) {
            Ok(blocks) => lock.blocks = blocks,
            Err((offset, why)) => {
                return Err(
                    Problem::new(format!("the lock cannot be read: {why}")).at(lock.place(offset))
                );
            }
        }
        Ok(lock)
    }

    /// Every entry that can still be made out in a damaged lock, in the file's order. Both sides of
    /// a merge conflict count, so an address may come twice.
    pub fn salvage(bytes: &[u8]) -> Vec<Entry> {
        // Git may put a version and its hashes into separate hunks, so each side is read as a whole.
        let text = plain_text(bytes).replace('\r', "\n");
        let side = |opener: &'static str| {
            let mut is_kept = true;
            text.lines().filter(move |line| {
                if let Some(marker) = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"]
                    .into_iter()
                    .find(|marker| line.starts_with(marker))
                {
                    is_kept = marker == opener || marker == ">>>>>>>";
                }
                is_kept
            })
        };
        let (mut entries, theirs) =
            (Self::salvage_lines(side("<<<<<<<")), Self::salvage_lines(side("=======")));
        entries.extend(
            theirs
                .into_iter()
                .filter(|entry| !entries.contains(entry) && !entry.hashes.is_empty())
                .collect::<Vec<_>>(),
        );
        entries
    }

    fn salvage_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Entry> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut address = None;
        for line in lines.map(str::trim) {
            let value = line.split('"').nth(1).unwrap_or("");
            if line.starts_with("provider") {
                address = ProviderAddress::parse_full(value).ok();
            } else if line.starts_with("version")
                && let (Some(address), Ok(version)) = (address.clone(), value.parse())
            {
                entries.push(Entry { address, version, constraints: None, hashes: [].into() });
            } else if let Some(entry) = entries.last_mut()
                && address.as_ref() == Some(&entry.address)
            {
                let hashes = line.split('"').filter(|text| crate::hash::is_real(text));
                entry.hashes.extend(hashes.map(str::to_owned));
            }
        }
        entries
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.blocks.iter().map(|block| &block.entry)
    }

    pub fn get(&self, address: &ProviderAddress) -> Option<&Entry> {
        self.locate(address).map(|block| &block.entry)
    }

    /// Where the entry for `address` starts, or the first line if there is none.
    pub fn place_of(&self, address: &ProviderAddress) -> Place {
        self.place(self.locate(address).map_or(0, |block| block.span.start))
    }

    pub(crate) fn locate(&self, address: &ProviderAddress) -> Option<&Located> {
        self.blocks.iter().find(|block| block.entry.address == *address)
    }

    fn place(&self, offset: usize) -> Place {
        let line = 1 + self.bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count();
        Place { file: self.name.clone(), line }
    }
}

/// Blanks out a BOM, carriage returns and bytes that are not UTF-8, keeping every offset.
fn plain_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() + 1);
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    if text.starts_with('\u{feff}') {
        text.replace_range(..3, "   ");
    }
    text.replace("\r\n", " \n") + "\n"
}

fn read_blocks(text: &str) -> Result<Vec<Located>, Flaw> {
    if text.starts_with("??") && text.contains('\0') {
        return Err((0, "it is saved as UTF-16, and must be UTF-8".to_owned()));
    }
    if text.contains('\r') && !text.trim_end().contains('\n') {
        return Err((0, "its lines end in a bare CR, and must end in LF or CRLF".to_owned()));
    }
    if let Some(at) = text.find("\n<<<<<<< ") {
        return Err((at + 1, "it holds a merge conflict".to_owned()));
    }
    let body = hcl::edit::parser::parse_body(text)
        .map_err(|error| (error.location().offset(), error.message().to_owned()))?;
    let mut blocks: Vec<Located> = Vec::new();
    for structure in body.iter() {
        match structure {
            Structure::Block(block) if block.has_ident("provider") => {
                let located = read_provider(block)?;
                if blocks.iter().any(|other| other.entry.address == located.entry.address) {
                    return Err((
                        start(block),
                        format!("{} is listed twice", located.entry.address),
                    ));
                }
                blocks.push(located);
            }
            // The engines reserve these and skip them.
            Structure::Block(block) if block.has_ident("module") => {}
            other => return Err((start(other), "only provider blocks belong here".to_owned())),
        }
    }
    Ok(blocks)
}

fn read_provider(block: &Block) -> Result<Located, Flaw> {
    let flaw = |why: String| (start(block), why);
    let [label] = &block.labels[..] else {
        return Err(flaw("a provider block takes one address".to_owned()));
    };
    let address = ProviderAddress::parse_full(label.as_str()).map_err(|why| flaw(why.text()))?;
    let attribute = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);

    let version = attribute("version").ok_or_else(|| flaw(format!("{address} has no version")))?;
    let version = string(version)?.parse().map_err(|why| (start(version), format!("{why}")))?;
    let constraints = attribute("constraints").map(string).transpose()?;
    let hashes = match attribute("hashes") {
        None => Vec::new(),
        Some(Expression::Array(list)) => {
            list.iter().map(|hash| Ok((string(hash)?, start(hash)))).collect::<Result<_, Flaw>>()?
        }
        Some(other) => return Err((start(other), "hashes must be a list".to_owned())),
    };
    let entry = Entry {
        address,
        version,
        constraints,
        hashes: hashes.iter().map(|(hash, _)| hash.clone()).collect(),
    };
    Ok(Located { entry, span: block.span().unwrap_or_default(), hashes })
}

fn string(value: &Expression) -> Result<String, Flaw> {
    value
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| (start(value), "expected a quoted string".to_owned()))
}

fn start(item: &impl Span) -> usize {
    item.span().map_or(0, |span| span.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOCK: &str = "# header\n\nprovider \"h.test/a/b\" {\n  version = \"1.2.3\"\n  hashes = [\n    \"h1:x\",\n  ]\n}\n";

    fn entries(bytes: &[u8]) -> Vec<Entry> {
        Lock::parse("lock", bytes.to_vec()).unwrap().entries().cloned().collect()
    }

    #[test]
    fn the_way_a_file_was_saved_changes_nothing() {
        let clean = entries(LOCK.as_bytes());
        assert_eq!(clean[0].version.to_string(), "1.2.3");
        assert_eq!(entries(format!("\u{feff}{LOCK}").as_bytes()), clean);
        assert_eq!(entries(LOCK.replace('\n', "\r\n").as_bytes()), clean);
        assert_eq!(entries(&[b"# caf\xe9\n", LOCK.as_bytes()].concat()), clean);
        assert_eq!(entries(LOCK.trim_end().as_bytes()), clean);
    }

    #[test]
    fn damage_is_reported_with_its_line() {
        for (text, expected) in [
            (LOCK.replace("1.2.3", "new"), "lock:4: the lock cannot be read: \"new\" is not"),
            (LOCK.replace("h.test/", ""), "lock:3: the lock cannot be read: \"a/b\" must"),
            (
                LOCK.replace("  version", "<<<<<<< HEAD\n  version"),
                "lock:4: the lock cannot be read: it holds a merge",
            ),
            (LOCK.replace("\"h1:x\"", "1"), "lock:6: the lock cannot be read: expected a quoted"),
            (
                LOCK.replace('\n', "\r"),
                "lock:1: the lock cannot be read: its lines end in a bare CR",
            ),
            (LOCK.repeat(2), "lock:11: the lock cannot be read: h.test/a/b is listed twice"),
            (LOCK.replace(']', ""), "lock:8: "),
        ] {
            let message = Lock::parse("lock", text.into()).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn each_side_of_a_conflict_keeps_its_own_hashes() {
        let hunk = |line: &dyn Fn(u8) -> String| {
            format!(
                "<<<<<<< ours\n{}\n||||||| base\n{}\n=======\n{}\n>>>>>>> theirs",
                line(3),
                line(1),
                line(2)
            )
        };
        let hash = |n| crate::hash::zh(&[n; 32]);
        let text = LOCK
            .replace("  version = \"1.2.3\"", &hunk(&|n| format!("  version = \"{n}.0.0\"")))
            .replace("    \"h1:x\",", &hunk(&|n| format!("    \"{}\",", hash(n))));
        let salvaged: Vec<_> = Lock::salvage(text.as_bytes())
            .into_iter()
            .map(|entry| (entry.version.to_string(), entry.hashes))
            .collect();
        assert_eq!(salvaged, [3, 2].map(|n| (format!("{n}.0.0"), [hash(n)].into())));
    }
}
