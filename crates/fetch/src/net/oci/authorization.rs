//! Answers an OCI registry's challenge: with the login itself, or with a token that it is traded for.

use super::{link_to, logins};
use crate::{
    net::Network,
    step::{StepResult, lock},
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use http_auth::ChallengeRef;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use serde_json::Value;
use tf_base::{Problem, Result, problem};
use tf_engine::OciLogin;
use url::{Url, form_urlencoded};

impl Network<'_> {
    /// The `Authorization` header for a repository, if it wants one.
    pub(in crate::net) fn oci_authorization(&self, repository: &str) -> StepResult<Option<String>> {
        let config = self.config()?;
        let mut tokens = lock(&self.tokens);
        // A host has no slash, so the two kinds of key never meet.
        let known = tokens.entry(repository.to_owned());
        let known = known.or_insert_with(|| self.authorize(repository, config));
        Ok(known.clone()?)
    }

    fn authorize(&self, repository: &str, config: &tf_engine::CliConfig) -> Result<Option<String>> {
        let url = link_to(repository, "tags/list?n=1").parse()?;
        let limit = self.patience(url.as_str()).limit;
        // The request that follows reports a host that is down.
        let Ok(refusal) = self.client()?.get(url).timeout(limit).send() else { return Ok(None) };
        let header = refusal.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
        let challenges = http_auth::parse_challenges(header.unwrap_or("")).unwrap_or_default();
        let Some(challenge) = challenges.first() else { return Ok(None) };

        let login = logins::find(config, repository)?;
        let is_bearer = challenge.scheme.eq_ignore_ascii_case("bearer");
        Ok(match login {
            Some(OciLogin::Tokens { access, .. }) if is_bearer && !access.is_empty() => {
                Some(format!("Bearer {access}"))
            }
            _ if is_bearer => Some(format!("Bearer {}", self.trade(repository, challenge, login)?)),
            Some(OciLogin::Password { name, password }) => {
                Some(format!("Basic {}", STANDARD.encode(format!("{name}:{password}"))))
            }
            _ => None,
        })
    }

    /// Gets a token from the service that the challenge names. A public repository needs no login for that.
    fn trade(
        &self,
        repository: &str,
        challenge: &ChallengeRef,
        login: Option<OciLogin>,
    ) -> Result<String> {
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm
            .filter(|realm| realm.scheme() == "https")
            .ok_or_else(|| problem!("{repository} names no https address to log in at"))?;
        let name = repository.split_once('/').map_or("", |(_, name)| name);
        let mut fields = vec![("scope", format!("repository:{name}:pull"))];
        fields.extend(parameter("service").map(|service| ("service", service)));

        let request = if let Some(OciLogin::Tokens { refresh, .. }) = &login {
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(fields).extend_pairs([
                ("client_id", "rules_terraform"),
                ("grant_type", "refresh_token"),
                ("refresh_token", refresh),
            ]);
            let request = self.client()?.post(realm).body(form.finish());
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            match &login {
                Some(OciLogin::Password { name, password }) => {
                    self.client()?.get(realm).basic_auth(name, Some(password))
                }
                _ => self.client()?.get(realm),
            }
        };
        let reply = request.send().and_then(|reply| reply.error_for_status()?.bytes());
        let reply = reply.map_err(|error| {
            Problem::from(error.without_url())
                .context(format!("cannot log in to {repository}"))
                .fix(logins::remedy(repository))
        })?;
        let answer: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let token = answer["access_token"].as_str().or(answer["token"].as_str());
        token.map(str::to_owned).ok_or_else(|| problem!("the login to {repository} gave no token"))
    }
}
