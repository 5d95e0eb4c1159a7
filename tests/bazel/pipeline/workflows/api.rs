//! What GitHub knows of pull requests, comments, runs and artifacts, and the part of its REST API that tells it.

use serde_json::{Value, json};
use std::collections::BTreeMap;
use testkit::{Request, Response};

pub const REPOSITORY: &str = "acme/infra";
pub const ACTIONS_USER: &str = "github-actions[bot]";

const LONGEST_COMMENT: usize = 65_536;
/// It is small, so that a caller which reads only the first page is found out.
const COMMENTS_PER_PAGE: usize = 2;

pub struct Comment {
    pub pull: usize,
    pub author: String,
    pub body: String,
}

pub struct Artifact {
    pub name: String,
    pub run: usize,
    pub created_at: String,
    pub days_left: u32,
    pub files: BTreeMap<String, Vec<u8>>,
}

/// Each thing's number or id is its position, counted from 1.
#[derive(Default)]
pub struct Api {
    pub pulls: Vec<Value>,
    pub runs: Vec<Value>,
    pub comments: Vec<Comment>,
    pub artifacts: Vec<Artifact>,
    /// Those of the job that is running.
    pub permissions: Value,
    seconds: u32,
}

impl Api {
    /// Each call gives a later time.
    pub fn now(&mut self) -> String {
        self.seconds += 1;
        format!("2030-01-01T00:{:02}:{:02}Z", self.seconds / 60, self.seconds % 60)
    }

    /// Only artifacts notice this.
    pub fn pass_days(&mut self, days: u32) {
        for artifact in &mut self.artifacts {
            artifact.days_left = artifact.days_left.saturating_sub(days);
        }
    }

    /// `access` is `read` or `write`.
    pub fn permits(&self, scope: &str, access: &str) -> bool {
        self.permissions[scope] == access || self.permissions[scope] == "write"
    }

    /// `None` if the request is not for the API.
    pub fn answer(&mut self, request: &Request) -> Option<Response> {
        let path = request.path.strip_prefix(&format!("/api/repos/{REPOSITORY}/"))?;
        let scope = if path.starts_with("actions/") { "actions" } else { "pull-requests" };
        if !self.permits(scope, if request.method == "GET" { "read" } else { "write" }) {
            return Some(Response::status(403));
        }
        let query =
            BTreeMap::from_iter(request.query.split('&').filter_map(|it| it.split_once('=')));
        let number = |text: &str| text.parse::<usize>().unwrap();
        Some(match (request.method.as_str(), &Vec::from_iter(path.split('/'))[..]) {
            ("GET", ["commits", commit, "pulls"]) => {
                let pulls = self.pulls.iter().filter(|pull| pull["merge_commit_sha"] == *commit);
                Response::json(&pulls.cloned().collect())
            }
            ("GET", ["actions", "workflows", file, "runs"]) => {
                let runs = self.runs.iter().rev().filter(|run| {
                    run["path"] == format!(".github/workflows/{file}")
                        && query.iter().all(|(name, value)| run[name] == *value)
                });
                Response::json(&json!({"workflow_runs": Vec::from_iter(runs)}))
            }
            ("GET", ["actions", "runs", run, "artifacts"]) => {
                self.list_artifacts(number(run), query["name"])
            }
            ("GET", ["issues", pull, "comments"]) => {
                let page = query.get("page").map_or(1, |page| number(page));
                self.list_comments(request, number(pull), page)
            }
            ("POST", ["issues", pull, "comments"]) => {
                let (author, body) = (ACTIONS_USER.to_owned(), comment_body(request));
                self.comments.push(Comment { pull: number(pull), author, body });
                Response::json(&json!({})).with_status(201)
            }
            ("PATCH", ["issues", "comments", id]) => {
                self.comments[number(id) - 1].body = comment_body(request);
                Response::json(&json!({}))
            }
            _ => Response::status(404),
        })
    }

    fn list_artifacts(&self, run: usize, name: &str) -> Response {
        let found =
            self.artifacts.iter().zip(1..).filter(|(it, _)| it.run == run && it.name == name);
        let listed = found.map(
            |(it, id)| json!({"id": id, "created_at": it.created_at, "expired": it.days_left == 0}),
        );
        Response::json(&json!({"artifacts": Vec::from_iter(listed)}))
    }

    fn list_comments(&self, request: &Request, pull: usize, page: usize) -> Response {
        let found = self.comments.iter().zip(1..).filter(|(comment, _)| comment.pull == pull);
        let mut rest = found
            .map(|(it, id)| json!({"id": id, "user": {"login": it.author}, "body": it.body}))
            .skip((page - 1) * COMMENTS_PER_PAGE);
        let response = Response::json(&rest.by_ref().take(COMMENTS_PER_PAGE).collect());
        if rest.next().is_none() {
            return response;
        }
        let next = format!("http://{}{}?page={}", request.headers["host"], request.path, page + 1);
        response.header("Link", &format!("<{next}>; rel=\"next\""))
    }
}

fn comment_body(request: &Request) -> String {
    let fields: Value = serde_json::from_slice(&request.body).unwrap();
    let body = fields["body"].as_str().unwrap();
    assert!(body.len() <= LONGEST_COMMENT);
    body.to_owned()
}
