//! Just enough of an object store, on loopback, to misbehave on request.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use dally::{Bytes, StoreOptions};

#[derive(Clone, Copy)]
pub enum Fault {
    /// Closes the connection half-way through the body.
    Cut,
    /// Sends half of a range, as if it were all.
    Short,
    /// Never answers.
    Stall,
    /// Takes a second and a half over each body, without ever pausing for long.
    Slow,
    Status(u16),
    /// Does as it is asked, and then reports a failure.
    LoseAnswer,
    IgnoreConditions,
    IgnoreRanges,
    /// Ignores ranges, and does not say how long its answer is.
    Streamed,
    /// Sends no etag, and this second of a minute, if any, as the time of the last change.
    Untagged(Option<u8>),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query, as they were sent.
    pub target: String,
    pub path: String,
    pub query: String,
    pub headers: HashMap<String, String>,
}

impl Request {
    /// Of its body.
    pub fn length(&self) -> usize {
        self.headers.get("content-length").map_or(0, |text| text.parse().unwrap())
    }
}

type Faults = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub objects: HashMap<String, Bytes>,
    /// The parts of the one upload that is open.
    pub upload: Option<BTreeMap<usize, Vec<u8>>>,
    pub log: Vec<Request>,
    /// The keys that listings have named.
    pub listed: Vec<String>,
    faults: Option<Faults>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

type Answer = (u16, String, Bytes);

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(connection, &state));
            }
        });
        Self { url, state }
    }

    /// Points every kind of store here, with keys that mean nothing.
    pub fn options(&self) -> StoreOptions {
        let account =
            r#"{"disable_oauth":true,"client_email":"","private_key":"","private_key_id":""}"#;
        [
            ("endpoint", self.url.as_str()),
            ("aws_access_key_id", "test"),
            ("aws_secret_access_key", "testsecret"),
            ("google_base_url", &self.url),
            ("google_service_account_key", account),
            ("azure_storage_account_name", "test"),
            ("azure_storage_access_key", "dGVzdA=="),
            ("max_retries", "1"),
        ]
        .into_iter()
        .fold(StoreOptions::default(), |options, (key, value)| options.set(key, value))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn put(&self, path: &str, bytes: Bytes) {
        self.state().objects.insert(path.to_owned(), bytes);
    }

    pub fn misbehave(&self, faults: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.state().faults = Some(Box::new(faults));
    }

    /// The methods of the requests since the last call.
    pub fn take_methods(&self) -> Vec<String> {
        self.state().log.drain(..).map(|request| request.method).collect()
    }
}

fn read_request(from: &mut impl BufRead) -> io::Result<Request> {
    let lines = from.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let lines = lines.collect::<io::Result<Vec<_>>>()?;
    let mut words = lines.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let (method, target) = (words.next().unwrap().to_owned(), words.next().unwrap());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = lines[1..].iter().map(|line| line.split_once(": ").unwrap());
    let headers: HashMap<_, _> = headers.map(|(k, v)| (k.to_lowercase(), v.to_owned())).collect();
    // One client escapes even these.
    let path = path.replace("%2E", ".").replace("%3D", "=").replace("%2F", "/");
    Ok(Request { method, target: target.to_owned(), path, query: query.to_owned(), headers })
}

/// Divides a body of this length into pieces, and pauses before each if the server is slow.
fn pieces(length: usize, fault: Option<Fault>) -> impl Iterator<Item = std::ops::Range<usize>> {
    let pause = Duration::from_millis(if matches!(fault, Some(Fault::Slow)) { 150 } else { 0 });
    let ranges = (0..10).map(move |piece| length * piece / 10..length * (piece + 1) / 10);
    ranges.filter(|range| !range.is_empty()).inspect(move |_| thread::sleep(pause))
}

fn serve(mut connection: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut from = BufReader::new(&connection);
    let request = read_request(&mut from)?;
    let fault = state.lock().unwrap().faults.as_mut().and_then(|faults| faults(&request));
    let mut body = vec![0; request.length()];
    pieces(body.len(), fault).try_for_each(|piece| from.read_exact(&mut body[piece]))?;
    let mut state = state.lock().unwrap();
    state.log.push(request.clone());
    let (status, headers, mut body) = match fault {
        Some(Fault::Status(status)) => plain(status, ""),
        Some(Fault::LoseAnswer) => (503, state.answer(&request, body, fault).1, Bytes::new()),
        _ => state.answer(&request, body, fault),
    };
    drop(state);
    let promised = match fault {
        Some(Fault::Stall) => return connection.read_to_end(&mut Vec::new()).map(drop),
        Some(Fault::Cut) => body.len() + body.split_off(body.len() / 2).len(),
        Some(Fault::Short) => body.split_off(body.len() / 2).len().min(body.len()),
        _ => body.len(),
    };
    let length = match fault {
        Some(Fault::Streamed) => String::new(),
        _ => format!("content-length: {promised}\r\n"),
    };
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{length}{headers}\r\n");
    connection.set_nodelay(true)?;
    connection.write_all(head.as_bytes())?;
    let length = if request.method == "HEAD" { 0 } else { body.len() };
    pieces(length, fault).try_for_each(|piece| connection.write_all(&body[piece]))
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    String::from_utf8(bytes).unwrap()
}

fn plain(status: u16, body: &'static str) -> Answer {
    (status, "etag: \"0\"\r\n".to_owned(), body.into())
}

impl State {
    fn answer(&mut self, request: &Request, body: Vec<u8>, fault: Option<Fault>) -> Answer {
        let part = request.query.split('&').find_map(|pair| pair.strip_prefix("partNumber="));
        match (request.method.as_str(), part) {
            ("GET", _) if request.query.contains("list-type") => self.list(request),
            ("GET" | "HEAD", _) => self.get(request, fault),
            ("PUT", Some(part)) => match &mut self.upload {
                Some(parts) => {
                    parts.insert(part.parse().unwrap(), body);
                    plain(200, "")
                }
                None => plain(404, ""),
            },
            ("PUT", None)
                if request.headers.contains_key("if-none-match")
                    && self.objects.contains_key(&request.path)
                    && !matches!(fault, Some(Fault::IgnoreConditions)) =>
            {
                plain(412, "")
            }
            ("PUT", None) => {
                self.objects.insert(request.path.clone(), body.into());
                plain(200, "")
            }
            ("POST", _) if request.query.starts_with("uploads") => {
                self.upload = Some(BTreeMap::new());
                plain(200, "<Result><UploadId>1</UploadId></Result>")
            }
            ("POST", _) => {
                let parts = Vec::from_iter(self.upload.take().unwrap().into_values());
                self.objects.insert(request.path.clone(), parts.concat().into());
                plain(200, "<Result><ETag>\"0\"</ETag></Result>")
            }
            ("DELETE", _) if request.query.is_empty() => {
                self.objects.remove(&request.path);
                plain(204, "")
            }
            ("DELETE", _) => {
                self.upload = None;
                plain(204, "")
            }
            _ => plain(405, ""),
        }
    }

    fn list(&mut self, request: &Request) -> Answer {
        let given = |name: &str| request.query.split('&').find_map(|pair| pair.strip_prefix(name));
        let prefix = given("prefix=").unwrap_or_default().replace("%2F", "/").replace("%3D", "=");
        let mut room = given("max-keys=").map_or(usize::MAX, |count| count.parse().unwrap());
        let (mut objects, mut folders) = (String::new(), BTreeSet::new());
        for (path, object) in BTreeMap::from_iter(&self.objects) {
            let key = &path["/bucket/".len()..];
            let Some(rest) = key.strip_prefix(&prefix) else { continue };
            if let Some((name, _)) = rest.split_once('/')
                && request.query.contains("delimiter")
            {
                folders.insert(format!(
                    "<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
                ));
                continue;
            }
            if room == 0 {
                objects += "<NextContinuationToken>more</NextContinuationToken>";
                break;
            }
            room -= 1;
            self.listed.push(key.to_owned());
            // Keys are stored as they were sent.
            let key = percent_decoded(key);
            objects += &format!(
                "<Contents><Key>{key}</Key><Size>{}</Size>\
                 <LastModified>2026-01-01T00:00:00.250Z</LastModified></Contents>",
                object.len()
            );
        }
        let body =
            format!("<ListBucketResult>{objects}{}</ListBucketResult>", String::from_iter(folders));
        (200, String::new(), body.into())
    }

    fn get(&self, request: &Request, fault: Option<Fault>) -> Answer {
        let Some(object) = self.objects.get(&request.path) else { return plain(404, "") };
        let (mut hasher, size) = (DefaultHasher::new(), object.len());
        object[size.saturating_sub(64)..].hash(&mut hasher);
        let etag = format!("\"{:x}\"", hasher.finish());
        let is_stale = request.headers.get("if-match").is_some_and(|wanted| *wanted != etag);
        if is_stale && !matches!(fault, Some(Fault::IgnoreConditions)) {
            return plain(412, "");
        }
        let date =
            |second: u8| format!("last-modified: Thu, 01 Jan 2026 00:00:{second:02} GMT\r\n");
        let headers = match fault {
            Some(Fault::Untagged(second)) => second.map(date).unwrap_or_default(),
            _ => format!("etag: {etag}\r\n{}", date(0)),
        };
        let range = request.headers.get("range").and_then(|range| range[6..].split_once('-'));
        let ignores_ranges = matches!(fault, Some(Fault::IgnoreRanges | Fault::Streamed));
        let (start, end) = match range.filter(|_| !ignores_ranges) {
            None => return (200, headers, object.clone()),
            Some(("", count)) => (size.saturating_sub(count.parse().unwrap()), size),
            Some((first, last)) => {
                (first.parse().unwrap(), size.min(last.parse::<usize>().unwrap() + 1))
            }
        };
        if start >= end {
            return plain(416, "");
        }
        let headers = format!("{headers}content-range: bytes {start}-{}/{size}\r\n", end - 1);
        (206, headers, object.slice(start..end))
    }
}
