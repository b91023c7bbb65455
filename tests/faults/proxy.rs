//! A plain HTTP proxy on loopback, in front of the API server, with faults that a test chooses.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};
use testbed::Api;

use crate::fixture::REQUIRED_RESOURCES;

/// What to do with a request instead of forwarding it unchanged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Respond with this status, without forwarding.
    Status(u16),
    /// Respond as API Priority and Fairness does: 429 in plain text, with this `Retry-After`.
    Throttle(u64),
    /// Respond to a watch as the server does once its resource version is too old.
    Expired,
    /// Never respond.
    Hang,
    /// Send half of the body, then nothing.
    StallHalfway,
    /// Send half of the body, then close.
    CloseHalfway,
    /// Forward the request, then close without a response.
    DropResponse,
    /// Ask the server for JSON, whatever else the client accepts.
    JsonOnly,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: HashMap<String, String>,
    pub fault: Option<Fault>,
    /// The `Content-Type` of the server's response.
    pub response_content_type: Option<String>,
    body: Vec<u8>,
}

impl Request {
    fn read(client: &mut impl BufRead) -> Option<Self> {
        let mut lines = client
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let [method, target, _version] = *first.split(' ').collect::<Vec<_>>() else {
            return None;
        };
        let header = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.into()))
        };
        let headers: HashMap<String, String> = lines.filter_map(header).collect();
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(Some(0), |length| length.parse().ok())?
        ];
        client.read_exact(&mut body).ok()?;
        let (method, target) = (method.into(), target.into());
        Some(Self {
            at: Instant::now(),
            method,
            target,
            headers,
            fault: None,
            response_content_type: None,
            body,
        })
    }

    pub fn get_parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.target.split_once('?')?.1.as_bytes());
        pairs
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    }

    /// The resource, if this lists or watches a required one in all namespaces.
    pub fn get_resource(&self) -> Option<&str> {
        let resource = self.get_path().strip_prefix("/api/v1/")?;
        let is_version_probe = self.target.contains("version-probe");
        (REQUIRED_RESOURCES.contains(&resource) && !is_version_probe).then_some(resource)
    }

    pub fn get_path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn is_watch(&self) -> bool {
        self.get_parameter("watch").is_some()
    }

    pub fn is_list_of(&self, resource: &str) -> bool {
        self.get_resource() == Some(resource) && !self.is_watch()
    }

    pub fn is_event_write(&self) -> bool {
        self.method != "GET" && self.target.starts_with("/apis/events.k8s.io/")
    }
}

struct Connection {
    stream: TcpStream,
    /// The resource that is being watched on it.
    watched_resource: Mutex<Option<String>>,
    is_stalled: AtomicBool,
}

impl Connection {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        if self.is_stalled.load(Ordering::SeqCst) {
            Ok(())
        } else {
            (&self.stream).write_all(bytes)
        }
    }

    fn send_head(&self, status: u16, content_type: &str) -> io::Result<()> {
        let retry = if status == 429 {
            "retry-after: 1\r\n"
        } else {
            ""
        };
        let headers =
            format!("content-type: {content_type}\r\n{retry}transfer-encoding: chunked\r\n");
        self.send(format!("HTTP/1.1 {status} Proxied\r\n{headers}\r\n").as_bytes())
    }

    /// An empty chunk ends the body.
    fn send_chunk(&self, bytes: &[u8]) -> io::Result<()> {
        self.send(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
    }

    fn send_json(&self, status: u16, body: &Value) -> io::Result<()> {
        self.send_head(status, "application/json")?;
        self.send_chunk(format!("{body}\n").as_bytes())?;
        self.send_chunk(b"")
    }
}

type Rule = Box<dyn Fn(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    rewrites: Vec<(String, String)>,
    requests: Vec<Request>,
    connections: Vec<Arc<Connection>>,
}

/// Its threads last as long as the test process, idle once their peers are gone.
#[derive(Clone)]
pub struct Proxy {
    address: SocketAddr,
    server: Arc<Mutex<Api>>,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(server: &Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            server: Arc::new(server.clone().into()),
            state: Arc::default(),
        };
        let acceptor = proxy.clone();
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let proxy = acceptor.clone();
                thread::spawn(move || proxy.serve(stream));
            }
        });
        proxy
    }

    pub fn get_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Forwards new requests to `server`. Open watches continue until their timeout.
    pub fn switch_server(&self, server: &Api) {
        *self.server.lock().unwrap() = server.clone();
    }

    /// Calls `rule` to select the fault for each new request.
    pub fn inject_faults(&self, rule: impl Fn(&Request) -> Option<Fault> + Send + 'static) {
        self.state.lock().unwrap().rule = Some(Box::new(rule));
    }

    /// Forwards new requests unchanged. A stalled connection stays stalled.
    pub fn clear_faults(&self) {
        self.state.lock().unwrap().rule = None;
    }

    /// Replaces `from` by `to` in every response. Protobuf stays valid if both have the same length.
    pub fn add_rewrite(&self, from: &str, to: &str) {
        self.state
            .lock()
            .unwrap()
            .rewrites
            .push((from.into(), to.into()));
    }

    /// Closes the connections of the open watches.
    pub fn close_watches(&self) {
        for connection in &self.state.lock().unwrap().connections {
            if connection.watched_resource.lock().unwrap().is_some() {
                let _ = connection.stream.shutdown(Shutdown::Both);
            }
        }
    }

    /// Sends nothing more on the open watch of `resource`, and returns whether there was one.
    pub fn stall_watch(&self, resource: &str) -> bool {
        let state = self.state.lock().unwrap();
        let watch = state
            .connections
            .iter()
            .find(|open| open.watched_resource.lock().unwrap().as_deref() == Some(resource));
        watch
            .inspect(|watch| watch.is_stalled.store(true, Ordering::SeqCst))
            .is_some()
    }

    /// The requests so far that match `predicate`, oldest first.
    pub fn get_requests(&self, predicate: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.state
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|request| predicate(request))
            .cloned()
            .collect()
    }

    fn serve(&self, stream: TcpStream) {
        stream.set_nodelay(true).unwrap();
        let connection = Arc::new(Connection {
            stream,
            watched_resource: Mutex::default(),
            is_stalled: false.into(),
        });
        self.state
            .lock()
            .unwrap()
            .connections
            .push(connection.clone());
        let mut client = BufReader::new(&connection.stream);
        // After a request that got no complete response, this blocks until the client closes.
        while let Some(request) = Request::read(&mut client) {
            if self.respond(request, &connection).is_err() {
                break;
            }
            *connection.watched_resource.lock().unwrap() = None;
        }
        self.state
            .lock()
            .unwrap()
            .connections
            .retain(|open| !Arc::ptr_eq(open, &connection));
    }

    /// An error closes the connection.
    fn respond(&self, mut request: Request, connection: &Connection) -> io::Result<()> {
        let index = {
            // Under one lock, so that a watch is either subject to a new rule or visible to `close_watches`.
            let mut state = self.state.lock().unwrap();
            request.fault = state.rule.as_ref().and_then(|rule| rule(&request));
            *connection.watched_resource.lock().unwrap() = request
                .get_resource()
                .filter(|_| request.is_watch())
                .map(Into::into);
            state.requests.push(request.clone());
            state.requests.len() - 1
        };
        match request.fault {
            Some(Fault::Status(code)) => return connection.send_json(code, &build_status(code)),
            Some(Fault::Expired) => {
                return connection
                    .send_json(200, &json!({"type": "ERROR", "object": build_status(410)}));
            }
            Some(Fault::Throttle(seconds)) => {
                let body = "Too many requests, please try again later.";
                let headers = format!("retry-after: {seconds}\r\ncontent-length: {}", body.len());
                return connection
                    .send(format!("HTTP/1.1 429 Throttled\r\n{headers}\r\n\r\n{body}").as_bytes());
            }
            Some(Fault::Hang) => return Ok(()),
            _ => {}
        }

        let (status, content_type, mut body) = self.forward_request(&request)?;
        self.state.lock().unwrap().requests[index].response_content_type =
            Some(content_type.clone());
        if request.fault == Some(Fault::DropResponse) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        connection.send_head(status, &content_type)?;
        if request.is_watch() {
            for line in body.lines() {
                connection.send_chunk(&self.apply_rewrites((line? + "\n").into()))?;
            }
            return connection.send_chunk(b"");
        }

        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes)?;
        let bytes = self.apply_rewrites(bytes);
        let (first_half, second_half) = bytes.split_at(bytes.len() / 2);
        connection.send_chunk(first_half)?;
        match request.fault {
            Some(Fault::StallHalfway) => Ok(()),
            Some(Fault::CloseHalfway) => Err(io::ErrorKind::ConnectionAborted.into()),
            _ => connection
                .send_chunk(second_half)
                .and_then(|()| connection.send_chunk(b"")),
        }
    }

    fn forward_request(
        &self,
        request: &Request,
    ) -> io::Result<(u16, String, impl BufRead + use<>)> {
        let server = self.server.lock().unwrap().clone();
        let mut outgoing = http::Request::builder()
            .method(request.method.as_str())
            .uri(format!("{}{}", server.url(), request.target));
        for name in ["authorization", "content-type", "accept"] {
            let Some(mut value) = request.headers.get(name).cloned() else {
                continue;
            };
            if name == "accept" && request.fault == Some(Fault::JsonOnly) {
                value = value
                    .split(',')
                    .filter(|media| media.contains("json"))
                    .collect::<Vec<_>>()
                    .join(",");
            }
            outgoing = outgoing.header(name, value);
        }
        let response = server
            .agent()
            .run(outgoing.body(&request.body).unwrap())
            .map_err(io::Error::other)?;
        let content_type = response.headers()["content-type"]
            .to_str()
            .unwrap()
            .to_owned();
        Ok((
            response.status().as_u16(),
            content_type,
            BufReader::new(response.into_body().into_reader()),
        ))
    }

    fn apply_rewrites(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (from, to) in &self.state.lock().unwrap().rewrites {
            let starts: Vec<_> = (0..bytes.len())
                .filter(|&at| bytes[at..].starts_with(from.as_bytes()))
                .collect();
            for at in starts.into_iter().rev() {
                bytes.splice(at..at + from.len(), to.bytes());
            }
        }
        bytes
    }
}

fn build_status(code: u16) -> Value {
    let (reason, message) = match code {
        410 => ("Expired", "too old resource version"),
        429 => (
            "TooManyRequests",
            "too many requests, please try again later",
        ),
        _ => ("InternalError", "etcdserver: request timed out"),
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}
