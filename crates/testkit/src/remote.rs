use crate::{
    Hcp, ProviderRelease, Request, Response, Toolbox,
    backends::Backends,
    host_platform,
    server::{self, Server},
    signing::Signer,
};
use anyhow::Result;
use serde_json::json;
use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tempfile::TempDir;

/// The only host to which the proxy opens a tunnel.
const CDN_HOST: &str = "cdn.test";

/// The whole outside world, on loopback: release sites, registries, GitHub and state backends.
///
/// Bazel's downloader reaches `https://<host>/<path>` here as `/<host>/<path>`. Other clients reach
/// only `cdn.test` that way.
pub struct Remote {
    world: Arc<Mutex<World>>,
    http: Server,
    https: Server,
    dir: TempDir,
    pub(crate) signer: Arc<Signer>,
}

type Interceptor = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

#[derive(Default)]
pub(crate) struct World {
    routes: BTreeMap<String, Response>,
    interceptor: Option<Interceptor>,
    log: Vec<Request>,
    pub providers: Vec<ProviderRelease>,
    pub module_versions: BTreeMap<String, Vec<String>>,
    pub backends: Backends,
    pub hcp: Option<Hcp>,
}

impl Remote {
    /// Starts with the toolbox's engines and providers published.
    pub fn start(toolbox: &Toolbox) -> Result<Self> {
        let world = Arc::<Mutex<World>>::default();
        let (tls, certificate) = server::self_signed(CDN_HOST)?;
        let (shared, tunnel) = (Arc::clone(&world), Response::tunnel(Arc::clone(&tls)));
        let handler = Arc::new(move |request: &Request| {
            if request.method == "CONNECT" && request.path == format!("{CDN_HOST}:443") {
                return tunnel.clone();
            }
            let mut request = request.clone();
            if request.headers.get("host").is_some_and(|host| host == CDN_HOST) {
                request.path = format!("/{CDN_HOST}{}", request.path);
            }
            respond(&shared, &request)
        });
        let (http, https) =
            (Server::start(handler.clone(), None)?, Server::start(handler, Some(tls))?);
        let remote = Self {
            world,
            http,
            https,
            dir: tempfile::tempdir()?,
            signer: Arc::clone(&toolbox.signer),
        };
        fs_err::write(remote.dir.path().join("certificate.pem"), certificate)?;
        remote.configure_cli("")?;

        remote.serve(
            "/.well-known/terraform.json",
            Response::json(
                &json!({"providers.v1": "/v1/providers/", "modules.v1": "../v1/modules"}),
            ),
        );
        for engine in &toolbox.engines {
            let site = if engine.name == "tofu" {
                "github.com/opentofu/opentofu/releases/download/v"
            } else {
                "releases.hashicorp.com/terraform/"
            };
            let (base, stem) = (
                format!("/{site}{}", engine.version),
                format!("{}_{}", engine.name, engine.version),
            );
            let archive = format!("{stem}_{}.zip", host_platform());
            remote.serve(&format!("{base}/{archive}"), Response::file(engine.archive.path.clone()));
            remote.serve(
                &format!("{base}/{stem}_SHA256SUMS"),
                Response::bytes(format!("{}  {archive}\n", engine.archive.sha256)),
            );
        }
        toolbox.providers.iter().try_for_each(|provider| remote.publish_provider(provider))?;
        Ok(remote)
    }

    /// Publishes the real tool on GitHub as its default version, and gives that version.
    pub fn publish_tool(&self, toolbox: &Toolbox, name: &str) -> Result<String> {
        let table = fs_err::read(crate::checkout().join(crate::TOOLS_TABLE))?;
        let tool = serde_json::from_slice::<serde_json::Value>(&table)?[name].take();
        let version = tool["default_version"].as_str().unwrap_or("");
        let text =
            |value: &serde_json::Value| value.as_str().unwrap_or("").replace("{version}", version);
        let base = format!("/{}/releases/download/v{version}", text(&tool["repository"]));
        let file = text(&tool["files"][host_platform()]);
        let archive = toolbox.tool_archive(name, &file)?;
        let listing = format!("{}  {file}\n", archive.sha256);
        self.serve(&format!("{base}/{}", text(&tool["checksums_file"])), Response::bytes(listing));
        self.serve(&format!("{base}/{file}"), Response::file(archive.path));
        Ok(version.to_owned())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.http.address)
    }

    /// A registry host with TLS and service discovery, which needs no `host` block.
    pub fn secure_host(&self) -> String {
        self.https.address.to_string()
    }

    pub fn serve(&self, path: &str, response: Response) {
        self.world().routes.insert(path.to_owned(), response);
    }

    /// Lets `interceptor` answer first, in place of any earlier one.
    pub fn intercept(
        &self,
        interceptor: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) {
        self.world().interceptor = Some(Arc::new(interceptor));
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.world().log)
    }

    /// Writes the engines' CLI configuration: the public registries on loopback, and then `extra`.
    pub fn configure_cli(&self, extra: &str) -> Result<()> {
        let services = json!({"providers.v1": self.url("/v1/providers/"), "modules.v1": self.url("/v1/modules/")}).to_string();
        let services = services.replace("\":", "\" = ");
        let hosts = ["registry.terraform.io", "registry.opentofu.org"]
            .map(|host| format!("host \"{host}\" {{\n  services = {services}\n}}\n"));
        Ok(fs_err::write(self.cli_config(), hosts.concat() + extra)?)
    }

    pub fn cli_config(&self) -> PathBuf {
        self.dir.path().join("cli.tfrc")
    }

    /// Points the engines, the helpers and git here. Whatever else they try meets a proxy that refuses.
    pub fn confine<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
            command.env(name, self.url(""));
        }
        command.envs(["no_proxy", "NO_PROXY"].map(|name| (name, "127.0.0.1,localhost")));
        command.env("TF_CLI_CONFIG_FILE", self.cli_config()).env("CHECKPOINT_DISABLE", "1");
        let certificate = self.dir.path().join("certificate.pem");
        command
            .env("SSL_CERT_FILE", &certificate)
            .env("GIT_SSL_CAINFO", certificate)
            .env_remove("SSL_CERT_DIR")
    }

    /// What Bazel's downloader would get from `url`. The request is logged, but uses no socket.
    pub fn download(&self, url: &str) -> Option<Vec<u8>> {
        let (_, address) = url.split_once("://")?;
        let own_hosts = [self.http.address.to_string(), self.secure_host()];
        let target = match own_hosts.iter().find_map(|host| address.strip_prefix(host)) {
            Some(path) => path.to_owned(),
            None => format!("/{address}"),
        };
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let request = Request {
            method: "GET".to_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
            headers: BTreeMap::new(),
            body: Vec::new(),
        };
        respond(&self.world, &request).content()
    }

    pub(crate) fn downloader_config(&self) -> String {
        let hosts = r"(releases\.hashicorp\.com|get\.opentofu\.org|api\.github\.com|github\.com|[a-z.]+\.test)";
        let secure = format!("rewrite {}/(.*) {}/$1", self.secure_host(), self.url(""));
        format!("rewrite {hosts}/(.*) {}/$1/$2\n{secure}\nallow 127.0.0.1\nblock *\n", self.url(""))
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }
}

fn respond(world: &Mutex<World>, request: &Request) -> Response {
    let (interceptor, hcp) = {
        let mut world = lock(world);
        world.log.push(request.clone());
        (world.interceptor.clone(), world.hcp.clone())
    };
    // Outside the lock, so that an interceptor or a remote run may take its time.
    let early = interceptor.and_then(|intercept| intercept(request));
    early.or_else(|| hcp?.respond(request)).unwrap_or_else(|| {
        let mut world = lock(world);
        let refusal = Response::status(if request.path.starts_with('/') { 404 } else { 403 });
        world
            .backends
            .respond(request)
            .or_else(|| world.routes.get(&request.path).cloned())
            .unwrap_or(refusal)
    })
}

fn lock(world: &Mutex<World>) -> MutexGuard<'_, World> {
    world.lock().unwrap_or_else(PoisonError::into_inner)
}
