//! Edits that touch only what changes, and keep the file's comments, BOM and line endings.

use crate::{Entry, Lock, entry::quoted};
use std::ops::Range;
use tf_address::ProviderAddress;
use tf_base::{Problem, Result};

impl Lock {
    /// Adds the entry in the engines' order, or replaces the one with its address.
    pub fn set(&mut self, entry: &Entry) -> Result<(), Problem> {
        if let Some(block) = self.locate(&entry.address) {
            if block.entry == *entry {
                return Ok(());
            }
            return self.splice(block.span.clone(), &entry.to_string());
        }
        let previous = self.blocks.iter().rfind(|block| block.entry.address < entry.address);
        match (previous, self.blocks.first()) {
            (None, Some(first)) => self.insert(first.span.start, &format!("{entry}\n\n")),
            _ => {
                let end =
                    self.end_of_line(previous.map_or(self.bytes.len(), |block| block.span.end));
                let gap = if self.bytes[..end].ends_with(b"\n") { "\n" } else { "\n\n" };
                self.insert(end, &format!("{gap}{entry}\n"))
            }
        }
    }

    pub fn remove(&mut self, address: &ProviderAddress) -> Result<(), Problem> {
        let Some(Range { start, end }) = self.locate(address).map(|block| block.span.clone())
        else {
            return Ok(());
        };
        let blank_line =
            [&b"\n\r\n"[..], b"\n\n"].into_iter().find(|gap| self.bytes[..start].ends_with(gap));
        let line_end = self.end_of_line(end);
        let end = if self.bytes[end..line_end].trim_ascii().is_empty() { line_end } else { end };
        self.splice(start - blank_line.map_or(0, |gap| gap.len() - 1)..end, "")
    }

    /// Adds one line to an entry's hashes.
    pub fn add_hash(&mut self, address: &ProviderAddress, hash: &str) -> Result<(), Problem> {
        let Some(block) = self.locate(address).filter(|block| !block.entry.hashes.contains(hash))
        else {
            return Ok(());
        };
        // Going in before the last hash, even out of order, needs no care about a trailing comma.
        let next = block.hashes.iter().find(|(other, _)| other.as_str() > hash);
        match next.or(block.hashes.last()) {
            Some(&(_, offset)) => self.insert(offset, &format!("{},\n    ", quoted(hash))),
            None => self.set(&Entry { hashes: [hash.to_owned()].into(), ..block.entry.clone() }),
        }
    }

    fn end_of_line(&self, offset: usize) -> usize {
        let newline = self.bytes[offset..].iter().position(|&byte| byte == b'\n');
        newline.map_or(self.bytes.len(), |distance| offset + distance + 1)
    }

    fn insert(&mut self, offset: usize, text: &str) -> Result<(), Problem> {
        self.splice(offset..offset, text)
    }

    fn splice(&mut self, span: Range<usize>, text: &str) -> Result<(), Problem> {
        let uses_crlf = self.bytes.windows(2).any(|pair| pair == b"\r\n");
        let text = if uses_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let bytes = [&self.bytes[..span.start], text.as_bytes(), &self.bytes[span.end..]].concat();
        *self = Self::parse(&self.name, bytes)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::collections::BTreeMap;
    use tf_protocol::Engine;

    fn entry(name: &str, hashes: &[&str]) -> Entry {
        Entry {
            address: ProviderAddress::parse(name, "h.test").unwrap(),
            version: "1.0.0".parse().unwrap(),
            constraints: None,
            hashes: hashes.iter().map(|hash| hash.to_string()).collect(),
        }
    }

    #[test]
    fn a_new_hash_is_one_line_and_the_rest_stays() {
        let before = b"\xef\xbb\xbf# caf\xe9\r\nprovider \"h.test/hashicorp/a\" {\r\n  version = \"1.0.0\" # pinned\r\n  hashes = [\r\n    ";
        let after = b"\"zh:1\"\r\n  ]\r\n}";
        let mut lock = Lock::parse("lock", [&before[..], after].concat()).unwrap();
        lock.add_hash(&entry("a", &[]).address, "h1:new").unwrap();
        assert_eq!(lock.bytes(), [&before[..], b"\"h1:new\",\r\n    ", after].concat());
    }

    fn any_entry() -> impl Strategy<Value = Entry> {
        let hashes = prop::collection::btree_set(r#"(h1|zh):[a-c"\\$%{}é]{0,4}"#, 0..3);
        ("[a-e]", prop::option::of(">= [0-9].0.0"), hashes).prop_map(
            |(name, constraints, hashes)| Entry { constraints, hashes, ..entry(&name, &[]) },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn edits_end_where_a_fresh_render_would(
            edits in prop::collection::vec((any_entry(), any::<bool>()), 0..10),
            newline in prop::sample::select(&["\n", "\r\n"][..]),
        ) {
            let saved = |entries: &BTreeMap<_, Entry>| render(Engine::Tofu, entries.values()).replace('\n', newline);
            let mut expected = BTreeMap::new();
            let mut lock = Lock::parse("lock", saved(&expected).into()).unwrap();
            for (entry, remove) in edits {
                if remove {
                    lock.remove(&entry.address).unwrap();
                    expected.remove(&entry.address);
                } else {
                    lock.set(&entry).unwrap();
                    expected.insert(entry.address.clone(), entry);
                }
                prop_assert!(lock.entries().eq(expected.values()));
                prop_assert_eq!(String::from_utf8_lossy(lock.bytes()), saved(&expected));
            }
        }
    }
}
