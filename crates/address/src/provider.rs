use std::fmt;
use tf_base::{Problem, Result};

/// A provider's full address, folded to lower case as the engines fold it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    pub host: String,
    pub namespace: String,
    pub name: String,
}

impl ProviderAddress {
    /// Reads a `source`: `name`, `namespace/name` or `host/namespace/name`.
    pub fn parse(source: &str, default_host: &str) -> Result<Self> {
        let invalid =
            |why: &str| Problem::new(format!("{source:?} is not a provider address: {why}"));
        let (host, namespace, name) = match source.split('/').collect::<Vec<_>>()[..] {
            [name] => (default_host, "hashicorp", name),
            [namespace, name] => (default_host, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return Err(invalid("it must look like [host/]namespace/name")),
        };
        // HCP Terraform allows underscores in the name of an organization, which is the namespace.
        if !is_name(&namespace.replace('_', "-")) {
            let rule = "must be letters, digits, and inner dashes or underscores";
            return Err(invalid(&format!("{namespace:?} {rule}")));
        }
        if !is_name(name) {
            return Err(invalid(&format!("{name:?} must be letters, digits and inner dashes")));
        }
        Ok(Self {
            host: normalize_host(host).map_err(|why| invalid(&why.text()))?,
            namespace: namespace.to_lowercase(),
            name: name.to_lowercase(),
        })
    }

    /// Reads an address that must spell out its host, as those in a lock do.
    pub fn parse_full(address: &str) -> Result<Self> {
        if address.split('/').count() != 3 {
            return Err(Problem::new(format!("{address:?} must look like host/namespace/name")));
        }
        Self::parse(address, "")
    }

    /// Whether the engine carries this provider itself, so that no lock lists it.
    pub fn is_built_in(&self) -> bool {
        self.host == "terraform.io" && self.namespace == "builtin"
    }

    /// The address without its host.
    pub fn short(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The same provider on another host.
    pub fn on_host(&self, host: &str) -> Self {
        Self { host: host.to_owned(), ..self.clone() }
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

/// Puts a `host[:port]` in the form in which the engines compare hosts.
pub fn normalize_host(text: &str) -> Result<String> {
    let invalid = || Problem::new(format!("{text:?} is not a host name"));
    let (name, port) = match text.rsplit_once(':') {
        Some((name, port)) => (name, port.parse::<u16>().map_err(|_| invalid())?),
        None => (text, 443),
    };
    if !name.split('.').all(is_name) {
        return Err(invalid());
    }
    let name = name.to_lowercase();
    Ok(if port == 443 { name } else { format!("{name}:{port}") })
}

fn is_name(part: &str) -> bool {
    !part.is_empty()
        && !part.starts_with('-')
        && !part.ends_with('-')
        && part.chars().all(|c| c.is_alphanumeric() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(source: &str) -> Result<String> {
        ProviderAddress::parse(source, "registry.test").map(|address| address.to_string())
    }

    #[test]
    fn fills_in_defaults_and_folds_case() {
        assert_eq!(parse("AWS").unwrap(), "registry.test/hashicorp/aws");
        assert_eq!(parse("DataDog/datadog").unwrap(), "registry.test/datadog/datadog");
        assert_eq!(parse("Example.COM:443/a/b").unwrap(), "example.com/a/b");
        assert_eq!(parse("127.0.0.1:8443/a/b").unwrap(), "127.0.0.1:8443/a/b");
    }

    #[test]
    fn refuses_what_could_not_be_a_directory_name() {
        for source in ["", "-/aws", "a/b/c/d", "../a/b", "a/..", "a//b", "h:x/a/b", "a/b c"] {
            assert!(parse(source).is_err(), "{source}");
        }
    }

    #[test]
    fn only_a_namespace_may_hold_underscores() {
        assert_eq!(parse("h.test/My__Org/a").unwrap(), "h.test/my__org/a");
        for source in ["_org/a", "org_/a", "org/a_b"] {
            assert!(parse(source).is_err(), "{source}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn printing_is_a_fixed_point(source in "[a-cA-C0-9./:-]{0,14}") {
            if let Ok(printed) = parse(&source) {
                prop_assert_eq!(parse(&printed), Ok(printed));
            }
        }
    }
}
