//! Whether a run may start a program of the user's.
//!
//! Any provider could, and nothing in its schema tells. So we list those that are known not to. A
//! provider that is missing here costs its roots a little time, and has `affected` list them more often.

use tf_address::ProviderAddress;
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::{Manifest, Provider};

/// Their providers only call an API, or work on the files that their arguments name. A helper that
/// merely logs in, such as AWS's `credential_process`, does not count.
const NAMESPACES_WITHOUT_PROGRAMS: [&str; 27] = [
    "aliyun",
    "auth0",
    "azure",
    "cloudflare",
    "confluentinc",
    "cyrilgdn",
    "databricks",
    "datadog",
    "digitalocean",
    "elastic",
    "fastly",
    "gitlabhq",
    "grafana",
    "hashicorp",
    "hetznercloud",
    "integrations",
    "linode",
    "mongodb",
    "newrelic",
    "okta",
    "opentofu",
    "oracle",
    "ovh",
    "pagerduty",
    "scaleway",
    "snowflakedb",
    "vmware",
];

/// The same for single providers, whose authors may publish others.
const PROVIDERS_WITHOUT_PROGRAMS: [&str; 4] =
    ["carlpett/sops", "paultyng/sql", "petoju/mysql", "winebarrel/mysql"];

/// Apart from the few blocks that are there to run one, such as `data "external"`.
pub fn only_calls_an_api(provider: &ProviderAddress) -> bool {
    NAMESPACES_WITHOUT_PROGRAMS.contains(&&*provider.namespace)
        || PROVIDERS_WITHOUT_PROGRAMS.contains(&&*provider.short())
}

pub fn starts_programs(manifest: &Manifest, command: &Invocation) -> bool {
    use EngineCommand::{Apply, Destroy, Query, Test};
    let provisions = matches!(command.command(), Apply | Destroy | Test);
    let calls_providers =
        provisions || command.command().acts_on_configuration() || command.command() == Query;
    (provisions && manifest.runs_commands)
        || (calls_providers && providers_start_programs(manifest))
}

/// What such a program prints may reach state, unlike what a provisioner's does.
pub fn providers_start_programs(manifest: &Manifest) -> bool {
    // One that is not required may still have resources in state. `external` has none.
    let may_start = |Provider { address, required, .. }: &Provider| {
        (address.name == "external" && *required) || !only_calls_an_api(address)
    };
    manifest.runs_commands_in_plans || manifest.installed.providers.iter().any(may_start)
}
