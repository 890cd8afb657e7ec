//! One request to the API server, and its answer.

use std::time::Duration;

use hyper::{
    Method, Request, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, DATE, HeaderValue, RETRY_AFTER, USER_AGENT},
};
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;

use super::{cluster::Cluster, connection::Connection};
use crate::{Error, ErrorKind, error::err};

pub(super) struct Answer {
    pub(super) status: StatusCode,
    /// Null unless it is JSON.
    pub(super) body: Value,
    /// The `Date` header, in Unix seconds.
    pub(super) date: Option<u64>,
    retry_after: Option<Duration>,
}

impl Answer {
    /// Whether the API server itself says that the Lease is not there. A missing namespace, or a
    /// server that is something else, gives the same status.
    pub(super) fn is_absent(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.body["details"]["kind"] == "leases"
    }
}

impl Cluster {
    /// Sends one request. The answer is a success, an absent Lease, or a conflict.
    pub(super) async fn ask(
        &self,
        connection: &Connection,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let answer = self.exchange(connection, method, path, body).await?;
        if answer.status.is_success() || answer.is_absent() || answer.status == StatusCode::CONFLICT
        {
            return Ok(answer);
        }
        let (kind, advice) = match answer.status {
            StatusCode::UNAUTHORIZED => {
                (ErrorKind::StoreDenied, "; the token is wrong, or has expired")
            }
            // A server that has just started denies everything until it has loaded the roles.
            StatusCode::FORBIDDEN if !self.is_ready(connection).await? => {
                (ErrorKind::StoreUnavailable, "; it is not ready yet")
            }
            StatusCode::FORBIDDEN => (
                ErrorKind::StoreDenied,
                "; check the namespace's name. In it, a client needs get, list, create and update \
                 on leases, and deleting a pool needs delete",
            ),
            StatusCode::NOT_FOUND if answer.body["details"]["kind"] == "namespaces" => {
                (ErrorKind::InvalidConfig, "; check the namespace's name, or create it")
            }
            StatusCode::NOT_FOUND => {
                (ErrorKind::InvalidConfig, "; check the address and the namespace")
            }
            _ => (ErrorKind::StoreUnavailable, ""),
        };
        // A body that is not the API's own may be anything, even an echo of the request.
        let said = answer.body["message"].as_str().filter(|_| answer.body["kind"] == "Status");
        let said = said.map_or(String::new(), |message| format!(" ({message})"));
        let error =
            Error::new(kind, format_args!("{self} answers {}{said}{advice}", answer.status));
        let is_busy = answer.status == StatusCode::TOO_MANY_REQUESTS;
        Err(match answer.retry_after.or(is_busy.then_some(Duration::from_secs(1))) {
            Some(wait) if kind == ErrorKind::StoreUnavailable => error.retry_in(wait),
            _ => error,
        })
    }

    async fn is_ready(&self, connection: &Connection) -> Result<bool, Error> {
        Ok(self.exchange(connection, Method::GET, "/readyz", None).await?.status.is_success())
    }

    async fn exchange(
        &self,
        connection: &Connection,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let is_conditional_write = [Method::PUT, Method::DELETE].contains(&method);
        let request = Request::builder()
            .method(method)
            .uri(format!("https://{}{path}", self.address))
            .header(AUTHORIZATION, self.authorization()?)
            .header(USER_AGENT, concat!("tickflake/", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/json")
            .body(body.map(Value::to_string).unwrap_or_default().into())
            .map_err(|error| self.broken(error))?;
        let (response, is_repeat) = self.send(connection, request).await?;
        // Such a write cannot take effect twice. But if the repeat is refused, the first may have
        // succeeded, so the outcome is unknown.
        if is_repeat && is_conditional_write && !response.status().is_success() {
            return Err(err!(StoreUnavailable, "{self} closed a connection before it answered"));
        }
        let seconds = |value: &HeaderValue| value.to_str().ok()?.parse().ok();
        Ok(Answer {
            status: response.status(),
            body: serde_json::from_slice(response.body()).unwrap_or_default(),
            date: response.headers().get(DATE).and_then(unix_seconds),
            retry_after: response
                .headers()
                .get(RETRY_AFTER)
                .and_then(seconds)
                .map(Duration::from_secs),
        })
    }
}

fn unix_seconds(date: &HeaderValue) -> Option<u64> {
    DateTimeParser::new().parse_timestamp(date).ok()?.as_second().try_into().ok()
}
