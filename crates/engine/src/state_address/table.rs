//! For each backend, the settings that say where its state is. They are those of both engines'
//! sources. A setting that only says how to get there, such as a region of S3, is left out.

use tf_protocol::names;

/// A setting that is part of a state address.
pub(super) struct Locating {
    /// A dot leads into a nested block or object.
    pub name: &'static str,
    /// The environment variables that the backend reads when the setting is not given, strongest first.
    pub variables: &'static [&'static str],
    pub default: Option<&'static str>,
}

const fn setting(name: &'static str) -> Locating {
    Locating { name, variables: &[], default: None }
}

impl Locating {
    const fn or_variables(self, variables: &'static [&'static str]) -> Self {
        Self { variables, ..self }
    }

    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }
}

/// By the backend's type. Saved plans and evidence hold the settings in this order.
const BACKENDS: &[(&str, &[Locating])] = &[
    (
        "azurerm",
        &[
            setting("environment").or_variables(&["ARM_ENVIRONMENT"]).or("public"),
            setting("metadata_host").or_variables(&["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"]),
            setting("storage_account_name"),
            setting("container_name"),
            setting("key"),
        ],
    ),
    (
        "cloud",
        &[
            setting("hostname").or_variables(&["TF_CLOUD_HOSTNAME"]).or(names::HCP_HOST),
            setting("organization").or_variables(&["TF_CLOUD_ORGANIZATION"]),
            setting("workspaces.name"),
        ],
    ),
    (
        "consul",
        &[
            setting("address").or_variables(&["CONSUL_HTTP_ADDR"]).or("127.0.0.1:8500"),
            setting("datacenter"),
            // Only Consul's client knows these two, so they can be set only in the environment.
            setting("partition").or_variables(&["CONSUL_PARTITION"]),
            setting("namespace").or_variables(&["CONSUL_NAMESPACE"]),
            setting("path"),
        ],
    ),
    (
        "cos",
        &[
            setting("endpoint").or_variables(&["TENCENTCLOUD_ENDPOINT"]),
            setting("bucket"),
            setting("prefix"),
            setting("key").or(names::STATE_FILE),
        ],
    ),
    (
        "gcs",
        &[
            setting("storage_custom_endpoint").or_variables(&[
                "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT",
                "GOOGLE_STORAGE_CUSTOM_ENDPOINT",
            ]),
            setting("universe_domain")
                .or_variables(&["GOOGLE_BACKEND_UNIVERSE_DOMAIN"])
                .or("googleapis.com"),
            setting("bucket"),
            setting("prefix"),
        ],
    ),
    ("http", &[setting("address").or_variables(&["TF_HTTP_ADDRESS"])]),
    (
        "kubernetes",
        &[
            setting("host").or_variables(&["KUBE_HOST"]),
            setting("config_path").or_variables(&["KUBE_CONFIG_PATH"]),
            setting("config_paths").or_variables(&["KUBE_CONFIG_PATHS"]),
            setting("config_context").or_variables(&["KUBE_CTX"]),
            setting("config_context_cluster").or_variables(&["KUBE_CTX_CLUSTER"]),
            setting("in_cluster_config").or_variables(&["KUBE_IN_CLUSTER_CONFIG"]).or("false"),
            setting("namespace").or_variables(&["KUBE_NAMESPACE"]).or("default"),
            setting("secret_suffix"),
        ],
    ),
    (
        "local",
        &[
            setting("path").or(names::STATE_FILE),
            setting("workspace_dir").or(names::WORKSPACES_DIR),
        ],
    ),
    (
        "oci",
        &[
            // A bucket's name is unique only within its region.
            setting("region"),
            setting("bucket"),
            setting("namespace"),
            setting("workspace_key_prefix").or("tf-state-env"),
            setting("key").or(names::STATE_FILE),
        ],
    ),
    (
        "oss",
        &[setting("bucket"), setting("prefix").or("env:"), setting("key").or(names::STATE_FILE)],
    ),
    (
        "pg",
        &[
            setting("conn_str").or_variables(&["PG_CONN_STR"]),
            // PostgreSQL's client takes from these whatever the connection string leaves out.
            setting("host").or_variables(&["PGHOST"]).or("localhost"),
            setting("port").or_variables(&["PGPORT"]).or("5432"),
            setting("dbname").or_variables(&["PGDATABASE"]),
            setting("user").or_variables(&["PGUSER"]),
            setting("schema_name").or_variables(&["PG_SCHEMA_NAME"]).or("terraform_remote_state"),
            setting("table_name").or_variables(&["PG_TABLE_NAME"]).or("states"),
        ],
    ),
    (
        "remote",
        &[
            setting("hostname").or(names::HCP_HOST),
            setting("organization"),
            setting("workspaces.name"),
            setting("workspaces.prefix"),
        ],
    ),
    (
        "s3",
        &[
            setting("endpoint"),
            setting("endpoints.s3").or_variables(&[
                "AWS_ENDPOINT_URL_S3",
                "AWS_S3_ENDPOINT",
                "AWS_ENDPOINT_URL",
            ]),
            setting("bucket"),
            setting("workspace_key_prefix").or("env:"),
            setting("key"),
        ],
    ),
];

/// For a backend that is newer than the table.
const UNKNOWN_BACKEND: &[Locating] =
    &[setting("address"), setting("bucket"), setting("prefix"), setting("key"), setting("path")];

pub(super) fn settings_of(kind: &str) -> &'static [Locating] {
    let entry = BACKENDS.iter().find(|(known, _)| *known == kind);
    entry.map_or(UNKNOWN_BACKEND, |(_, settings)| settings)
}
