//! Two state backends: `http` at `/state/<name>`, which can lock, and Consul's key-value store,
//! which has workspaces.

use crate::{Remote, Request, Response};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::json;
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Backends {
    states: BTreeMap<String, Vec<u8>>,
    locks: BTreeMap<String, Vec<u8>>,
}

impl Backends {
    pub fn respond(&mut self, request: &Request) -> Option<Response> {
        match request.path.strip_prefix("/state/") {
            Some(name) => Some(self.http(name, request)),
            None if request.path == "/v1/txn" => self.consul_transaction(request),
            None => Some(self.consul(request.path.strip_prefix("/v1/kv/")?, request)),
        }
    }

    fn http(&mut self, name: &str, request: &Request) -> Response {
        match (request.method.as_str(), self.locks.get(name)) {
            ("GET", _) => {
                return self
                    .states
                    .get(name)
                    .map_or(Response::status(404), |state| Response::bytes(state.clone()));
            }
            ("LOCK", Some(holder)) => return Response::bytes(holder.clone()).with_status(423),
            ("LOCK", None) => self.locks.insert(name.to_owned(), request.body.clone()),
            ("UNLOCK", _) => self.locks.remove(name),
            ("DELETE", _) => self.states.remove(name),
            _ => self.states.insert(name.to_owned(), request.body.clone()),
        };
        Response::status(200)
    }

    fn consul(&mut self, key: &str, request: &Request) -> Response {
        let answer = match request.method.as_str() {
            "GET" if request.query.contains("keys") => {
                json!(self.states.keys().filter(|name| name.starts_with(key)).collect::<Vec<_>>())
            }
            "GET" => match self.states.get(key) {
                Some(state) => {
                    json!([{"Key": key, "Value": STANDARD.encode(state), "ModifyIndex": 1}])
                }
                None => return from_consul(Response::status(404)),
            },
            _ => return Response::status(405),
        };
        from_consul(Response::json(&answer))
    }

    /// Consul's clients write in transactions.
    fn consul_transaction(&mut self, request: &Request) -> Option<Response> {
        let operations: serde_json::Value = serde_json::from_slice(&request.body).ok()?;
        let operation = &operations[0]["KV"];
        self.states.insert(
            operation["Key"].as_str()?.to_owned(),
            STANDARD.decode(operation["Value"].as_str()?).ok()?,
        );
        let results = json!({"Results": [{"KV": {"Key": operation["Key"], "ModifyIndex": 1}}]});
        Some(from_consul(Response::json(&results)))
    }
}

fn from_consul(response: Response) -> Response {
    response.header("X-Consul-Index", "1").header("X-Consul-LastContact", "0")
}

impl Remote {
    pub fn state(&self, name: &str) -> Option<String> {
        self.world()
            .backends
            .states
            .get(name)
            .map(|state| String::from_utf8_lossy(state).into_owned())
    }

    pub fn is_locked(&self, name: &str) -> bool {
        self.world().backends.locks.contains_key(name)
    }
}
