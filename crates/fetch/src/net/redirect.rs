//! An HTTP source that is no archive. Its reply names the real source.

use super::{Link, Network, download::not_found, http::Expect};
use crate::step::StepResult;
use html5gum::{Token, Tokenizer};
use tf_address::SafeUrl;
use tf_base::{problem, text};
use url::Url;

impl Network<'_> {
    /// The module source in the reply's `X-Terraform-Get`, or else in its `<meta name="terraform-get">`.
    pub fn redirect(&self, link: &Link) -> StepResult<SafeUrl> {
        self.step.once(&["redirect", link.url.expose()], || {
            let mut url = link.parse()?;
            url.query_pairs_mut().append_pair("terraform-get", "1");
            let mut question = link.clone();
            question.url = SafeUrl::new(url.as_str());
            let reply = self.get(&question, Expect::Metadata)?.ok_or_else(|| not_found(link))?;
            let source = reply.terraform_get().or_else(|| meta_tag(&reply.body)).ok_or_else(|| {
                problem!("{link} is no archive by its name, and its reply names no other source").fix(
                    "for an archive, add archive=zip or another format to the query. For git, start with git::",
                )
            })?;
            Ok(absolute(&url, source))
        })
    }
}

/// A source that a server names is relative only if it starts like a path.
pub(super) fn absolute(asked: &Url, source: String) -> SafeUrl {
    let is_relative = ["/", "./", "../"].iter().any(|start| source.starts_with(start));
    match asked.join(&source) {
        Ok(joined) if is_relative => SafeUrl::new(joined),
        _ => SafeUrl::new(source),
    }
}

fn meta_tag(page: &[u8]) -> Option<String> {
    for Ok(token) in Tokenizer::new(page) {
        let Token::StartTag(tag) = token else { continue };
        let attribute =
            |name: &str| Some(text::decode(&tag.attributes.get(name.as_bytes())?.value));
        if tag.name.as_slice() == b"body" {
            break;
        }
        if tag.name.as_slice() == b"meta" && attribute("name").as_deref() == Some("terraform-get") {
            return attribute("content");
        }
    }
    None
}
