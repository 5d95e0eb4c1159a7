//! Pieces of Terraform configuration that many cases write.

/// A `terraform` block that requires providers, given as pairs of a source and a constraint.
pub fn requiring(providers: &[(&str, &str)]) -> String {
    let entry = |(source, version): &(&str, &str)| {
        let name = source.rsplit('/').next().unwrap().to_lowercase();
        format!(
            "    {name} = {{\n      source  = \"{source}\"\n      version = \"{version}\"\n    }}\n"
        )
    };
    format!(
        "terraform {{\n  required_providers {{\n{}  }}\n}}\n",
        providers.iter().map(entry).collect::<String>()
    )
}
