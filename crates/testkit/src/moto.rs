//! moto, which plays AWS for the `s3` backend and the AWS provider.

use crate::{Toolbox, daemon::Daemon};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::{
    ffi::OsString,
    io::{self, Write},
    net::TcpStream,
    process::Command,
};

/// `moto_server`, sending a reply's head together with its body. On a busy machine, the AWS provider can
/// close its own connection when the head comes first, and fail with "use of closed network connection".
const SERVER: &str = "
import moto.server, werkzeug.serving
werkzeug.serving.WSGIRequestHandler.wbufsize = -1
moto.server.main()
";

pub struct Moto(Daemon);

impl Moto {
    /// Starts with the bucket `state` and the lock table `locks`.
    pub fn start(toolbox: &Toolbox) -> Result<Self> {
        let program = toolbox.extra("MOTO")?.join("bin/python");
        let moto = Self(Daemon::start(|address, dir| {
            let mut command = Command::new(program);
            command.args(["-c", SERVER]);
            command.args(["-H", &address.ip().to_string(), "-p", &address.port().to_string()]);
            command.env_clear().env("HOME", dir).env("AWS_EC2_METADATA_DISABLED", "true");
            command
        })?);
        moto.s3("PUT", "/state", "")?;
        moto.dynamodb(
            "CreateTable",
            &json!({
                "TableName": "locks",
                "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
                "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
                "BillingMode": "PAY_PER_REQUEST",
            }),
        )?;
        Ok(moto)
    }

    /// The variables that send every AWS client here, and keep it from looking for other credentials.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let variables = [
            ("AWS_ENDPOINT_URL", &*format!("http://{}", self.0.address)),
            ("AWS_ACCESS_KEY_ID", "testing"),
            ("AWS_SECRET_ACCESS_KEY", "not-a-real-secret"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        variables.map(|(name, value)| (name.into(), value.into())).into()
    }

    /// `path` starts with the bucket. Gives the reply's body.
    pub fn s3(&self, method: &str, path: &str, body: &str) -> Result<String> {
        self.request(
            "s3",
            &format!("{method} {path}"),
            "Content-Type: application/octet-stream",
            body.as_bytes(),
        )
    }

    /// `path` starts with the bucket.
    pub fn put_object(&self, path: &str, content: &[u8]) -> Result<()> {
        self.request(
            "s3",
            &format!("PUT {path}"),
            "Content-Type: application/octet-stream",
            content,
        )
        .map(drop)
    }

    pub fn dynamodb(&self, action: &str, body: &Value) -> Result<String> {
        let headers = format!(
            "Content-Type: application/x-amz-json-1.0\r\nX-Amz-Target: DynamoDB_20120810.{action}"
        );
        self.request("dynamodb", "POST /", &headers, body.to_string().as_bytes())
    }

    /// moto checks no signature, but tells the services apart by it.
    fn request(&self, service: &str, line: &str, headers: &str, body: &[u8]) -> Result<String> {
        let (address, length) = (self.0.address, body.len());
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=testing/20240101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let mut stream = TcpStream::connect(address)?;
        write!(
            stream,
            "{line} HTTP/1.0\r\nHost: {address}\r\nAuthorization: {signature}\r\n{headers}\r\nContent-Length: {length}\r\n\r\n"
        )?;
        stream.write_all(body)?;
        let reply = io::read_to_string(stream)?;
        let (head, body) = reply.split_once("\r\n\r\n").context("moto's reply has no body")?;
        ensure!(
            head.split(' ').nth(1).is_some_and(|status| status.starts_with('2')),
            "{line}: {reply}"
        );
        Ok(body.to_owned())
    }
}
