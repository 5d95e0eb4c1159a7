//! The part of the JSON API that the engines' clients use. A workspace's id is `ws-<name>`, and a
//! run shares its number with its plan and its apply.

use super::{HcpWorkspace, Service};
use crate::{Request, Response};
use anyhow::{Context, Result};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use std::collections::BTreeMap;

type Query = BTreeMap<String, String>;

impl Service {
    /// `None` is a 404.
    pub(super) fn answer(&mut self, path: &str, request: &Request) -> Result<Option<Response>> {
        let steps: Vec<_> = path.split('/').collect();
        let query: Query = form_urlencoded::parse(request.query.as_bytes()).into_owned().collect();
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let (method, data) = (request.method.as_str(), &body["data"]);
        Ok(match (method, &steps[..]) {
            (_, ["ping"]) => Some(Response::status(204).header("TFP-API-Version", "2.6")),
            (_, ["organizations", _, "entitlement-set"]) => {
                one(resource("entitlement-sets", "org", json!({"operations": true})))
            }
            ("GET", ["organizations", _, "workspaces"]) => self.list_workspaces(&query),
            ("POST", ["organizations", _, "workspaces"]) => self.create_workspace(data)?,
            (_, ["organizations", _, "workspaces", name, rest @ ..]) => {
                self.about_workspace(method, name, rest, data)?
            }
            (_, ["workspaces", id, rest @ ..]) => {
                self.about_workspace(method, name_in(id), rest, data)?
            }
            (_, ["state-version-outputs", id]) => {
                let outputs = self.workspaces.keys().flat_map(|name| self.outputs(name));
                outputs.into_iter().find(|output| output["id"] == *id).and_then(one)
            }
            (_, ["states", name]) => self
                .workspaces
                .get(*name)
                .and_then(|found| found.state.clone())
                .map(Response::bytes),
            (_, ["configuration-versions", id]) => one(self.configuration(number_in(id)?)),
            ("PUT", ["uploads", id]) => {
                self.configurations[number_in(id)?].1.clone_from(&request.body);
                Some(Response::status(200))
            }
            ("POST", ["runs"]) => {
                let related = |name: &str| {
                    data["relationships"][name]["data"]["id"].as_str().context("no id")
                };
                let (workspace, configuration) =
                    (name_in(related("workspace")?), number_in(related("configuration-version")?)?);
                let number = self.plan(workspace, configuration, &data["attributes"])?;
                self.run(number)
            }
            (_, [kind @ ("runs" | "plans" | "applies"), id, rest @ ..]) => {
                self.about_run(kind, number_in(id)?, rest, &query)?
            }
            _ => None,
        })
    }

    fn list_workspaces(&self, query: &Query) -> Option<Response> {
        let search = |key: &str| query.get(key).map_or("", String::as_str);
        let matches = |(name, workspace): &(&String, &HcpWorkspace)| {
            let mut wanted = search("search[tags]").split(',').filter(|tag| !tag.is_empty());
            name.contains(search("search[name]"))
                && wanted.all(|tag| workspace.tags.iter().any(|own| own == tag))
        };
        many(self.workspaces.iter().filter(matches).map(|(name, _)| self.workspace(name)).collect())
    }

    fn create_workspace(&mut self, data: &Value) -> Result<Option<Response>> {
        let name = data["attributes"]["name"].as_str().context("no name")?;
        let tags = data["relationships"]["tags"]["data"].as_array().into_iter().flatten();
        let tags =
            tags.filter_map(|tag| tag["attributes"]["name"].as_str()).map(str::to_owned).collect();
        self.workspaces.insert(name.to_owned(), HcpWorkspace { tags, ..HcpWorkspace::default() });
        Ok(one(self.workspace(name)))
    }

    fn about_workspace(
        &mut self,
        method: &str,
        name: &str,
        rest: &[&str],
        data: &Value,
    ) -> Result<Option<Response>> {
        let Some(workspace) = self.workspaces.get_mut(name) else { return Ok(None) };
        let has_state = workspace.state.is_some();
        Ok(match (method, rest) {
            ("DELETE", []) | (_, ["actions", "safe-delete"]) => {
                self.workspaces.remove(name);
                Some(Response::status(204))
            }
            (_, []) => one(self.workspace(name)),
            (_, ["actions", "lock"]) if workspace.is_locked => Some(Response::status(409)),
            (_, ["actions", action]) => {
                workspace.is_locked = *action == "lock";
                one(self.workspace(name))
            }
            (_, ["vars" | "all-vars" | "runs"]) => many(Vec::new()),
            (_, ["relationships", "tags"]) => Some(Response::status(204)),
            (_, ["current-state-version"]) if has_state => one(self.state_version(name)),
            (_, ["current-state-version-outputs"]) if has_state => many(self.outputs(name)),
            (_, ["state-versions"]) => {
                let Some(state) = data["attributes"]["state"].as_str() else {
                    // An older server says this, and the client then sends the state in the request.
                    anyhow::bail!("param is missing or the value is empty: state");
                };
                workspace.state = Some(String::from_utf8(STANDARD.decode(state)?)?);
                one(self.state_version(name))
            }
            (_, ["configuration-versions"]) => {
                self.configurations.push((data["attributes"]["speculative"] == true, Vec::new()));
                one(self.configuration(self.configurations.len() - 1))
            }
            _ => None,
        })
    }

    fn about_run(
        &mut self,
        kind: &str,
        number: usize,
        rest: &[&str],
        query: &Query,
    ) -> Result<Option<Response>> {
        let Some(run) = self.runs.get_mut(number) else { return Ok(None) };
        Ok(match (kind, rest) {
            ("runs", []) => self.run(number),
            ("runs", ["run-events"]) => many(Vec::new()),
            ("runs", ["actions", "apply"]) => {
                self.apply(number)?;
                Some(Response::status(202))
            }
            ("runs", ["actions", _]) => {
                run.status = "discarded";
                Some(Response::status(202))
            }
            (_, []) => one(self.phase(kind, number)),
            (_, ["log"]) => {
                // The client reads a log in pieces, from a start mark to an end mark.
                let log = format!(
                    "\u{2}{}\u{3}",
                    if kind == "plans" { &run.plan_log } else { &run.apply_log }
                );
                let [offset, limit] = ["offset", "limit"]
                    .map(|key| query.get(key).and_then(|text| text.parse().ok()));
                Some(Response::bytes(Vec::from_iter(
                    log.bytes().skip(offset.unwrap_or(0)).take(limit.unwrap_or(usize::MAX)),
                )))
            }
            (_, ["json-output"]) if self.workspaces[&run.workspace].hides_json_plans => None,
            (_, ["json-output"]) => Some(Response::json(&self.plan_as_json(number)?)),
            (_, ["json-output-redacted"]) => Some(Response::json(&self.plan_for_display(number)?)),
            _ => None,
        })
    }

    fn workspace(&self, name: &str) -> Value {
        let workspace = &self.workspaces[name];
        let attributes = json!({
            "name": name,
            "execution-mode": if workspace.runs_remotely { "remote" } else { "local" },
            "operations": workspace.runs_remotely,
            "working-directory": workspace.working_directory,
            "vcs-repo": workspace.has_vcs_repo.then(|| json!({"identifier": "acme/infra"})),
            "terraform-version": "latest",
            "tag-names": workspace.tags,
            "locked": workspace.is_locked,
            "permissions": {"can-queue-run": true, "can-queue-apply": true, "can-update": true},
        });
        resource("workspaces", &format!("ws-{name}"), attributes)
    }

    fn state_version(&self, name: &str) -> Value {
        let url = format!("{}/api/v2/states/{name}", self.url);
        resource("state-versions", &format!("sv-{name}"), json!({"hosted-state-download-url": url}))
    }

    fn outputs(&self, workspace: &str) -> Vec<Value> {
        let state = self.workspaces[workspace].state.as_deref().unwrap_or_default();
        let state: Value = serde_json::from_str(state).unwrap_or_default();
        let describe = |(name, output): (&String, &Value)| {
            let attributes = json!({
                "name": name,
                "sensitive": output["sensitive"] == true,
                "value": output["value"],
                "detailed-type": output["type"],
            });
            resource("state-version-outputs", &format!("wsout-{workspace}-{name}"), attributes)
        };
        state["outputs"].as_object().into_iter().flatten().map(describe).collect()
    }

    fn configuration(&self, number: usize) -> Value {
        let status = if self.configurations[number].1.is_empty() { "pending" } else { "uploaded" };
        let url = format!("{}/api/v2/uploads/cv-{number}", self.url);
        resource(
            "configuration-versions",
            &format!("cv-{number}"),
            json!({"status": status, "upload-url": url}),
        )
    }

    fn run(&self, number: usize) -> Option<Response> {
        let run = &self.runs[number];
        let attributes = json!({
            "status": run.status,
            "has-changes": run.has_changes,
            "actions": {"is-confirmable": run.is_confirmable(), "is-discardable": run.is_confirmable()},
            "permissions": {"can-apply": true},
        });
        let included = [
            self.phase("plans", number),
            self.phase("applies", number),
            self.workspace(&run.workspace),
        ];
        let mut data = resource("runs", &format!("run-{number}"), attributes);
        for (name, other) in ["plan", "apply", "workspace"].iter().zip(&included) {
            data["relationships"][name] =
                json!({"data": {"type": other["type"], "id": other["id"]}});
        }
        Some(Response::json(&json!({"data": data, "included": included})))
    }

    /// A run's plan or its apply.
    fn phase(&self, kind: &str, number: usize) -> Value {
        let run = &self.runs[number];
        let attributes = json!({
            "status": if run.status == "errored" { "errored" } else { "finished" },
            "has-changes": run.has_changes,
            "log-read-url": format!("{}/api/v2/{kind}/{kind}-{number}/log", self.url),
        });
        resource(kind, &format!("{kind}-{number}"), attributes)
    }
}

fn name_in(workspace_id: &str) -> &str {
    workspace_id.strip_prefix("ws-").unwrap_or(workspace_id)
}

fn number_in(id: &str) -> Result<usize> {
    Ok(id.rsplit('-').next().unwrap_or(id).parse()?)
}

fn resource(kind: &str, id: &str, attributes: Value) -> Value {
    json!({"type": kind, "id": id, "attributes": attributes})
}

fn one(data: Value) -> Option<Response> {
    Some(Response::json(&json!({ "data": data })))
}

fn many(data: Vec<Value>) -> Option<Response> {
    let pagination = json!({"current-page": 1, "total-pages": 1});
    Some(Response::json(&json!({"data": data, "meta": {"pagination": pagination}})))
}
