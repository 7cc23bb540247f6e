//! debuginfod servers as places. Downloads are checked against their build id, and then kept in the cache.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use perfdig_parser::{BuildId, Progress};
use ureq::Agent;
use ureq::tls::TlsConfig;

use super::cache::{self, Draft};
use super::file::{FoundFile, Limited};
use super::store::{Notes, Offers, Query, Store, lazily};
use crate::elf::Elf;
use crate::memo::Memo;

/// The largest real debug files, those of browsers and kernels, have a few gigabytes.
const MAX_DOWNLOAD: u64 = 16 << 30;
const MAX_DURATION: Duration = Duration::from_secs(3600);

/// Servers that speak the debuginfod protocol.
#[derive(Clone, Debug)]
pub struct Debuginfod {
    /// Their addresses, in order.
    pub urls: Vec<String>,
    /// How long a server may stay silent. One that does is not asked again.
    pub timeout: Duration,
    /// Called with a download's address as it proceeds, and with `None` when it has ended.
    pub on_progress: fn(&str, Option<Progress>),
}

impl Debuginfod {
    pub(super) fn servers(&self, notes: &Notes) -> Vec<Server> {
        #[allow(deprecated, reason = "the post-quantum provider needs CMake, and downloads are public files")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
            .user_agent(concat!("perfdig/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(self.timeout))
            .timeout_connect(Some(self.timeout))
            .timeout_per_read(Some(self.timeout))
            .timeout_global(Some(MAX_DURATION));
        let agent = config.build().new_agent();
        let server = |url: &String| Server {
            url: url.trim_end_matches('/').to_owned(),
            agent: agent.clone(),
            on_progress: self.on_progress,
            has_failed: AtomicBool::new(false),
            answers: Memo::default(),
            notes: notes.clone(),
        };
        self.urls.iter().map(server).collect()
    }
}

pub(super) struct Server {
    url: String,
    agent: Agent,
    on_progress: fn(&str, Option<Progress>),
    has_failed: AtomicBool,
    answers: Memo<String, Option<Bytes>>,
    notes: Notes,
}

impl Server {
    /// The address without any password in it.
    fn shown_url(&self) -> String {
        match self.url.split_once("://").zip(self.url.rsplit_once('@')) {
            Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
            None => self.url.clone(),
        }
    }

    fn fetch(&self, id: BuildId, kind: &str, is_elf: bool) -> Option<FoundFile> {
        let request = format!("/buildid/{}/{kind}", unpadded(id));
        let shown = self.shown_url() + &request;
        let file = |bytes| FoundFile { bytes, path: shown.clone().into() };
        let is_right = |bytes: &Bytes| !is_elf || Elf::parse(file(bytes.clone())).is_some_and(|elf| elf.id == Some(id));
        let key = format!("download-{:032x}", xxhash_rust::xxh3::xxh3_128(request.as_bytes()));
        let download = || {
            let (bytes, draft) = self.download(&request, &shown)?;
            if !is_right(&bytes) {
                self.notes.add(format!("{shown} was not used: it is not the build that was asked for"));
                return None;
            }
            draft.keep(&key);
            Some(bytes)
        };
        self.answers.get(request.clone(), || cache::get(&key).filter(is_right).or_else(download)).map(file)
    }

    fn download(&self, request: &str, shown: &str) -> Option<(Bytes, Draft)> {
        if self.has_failed.load(Ordering::Relaxed) {
            return None;
        }
        let outcome = match self.agent.get(self.url.clone() + request).call() {
            Ok(response) => self.receive(response.into_body(), shown),
            Err(ureq::Error::StatusCode(404)) => return None,
            Err(error @ ureq::Error::StatusCode(_)) => {
                self.notes.add(format!("{} did not send some files: {error}", self.shown_url()));
                return None;
            }
            Err(error) => Err(error.into_io()),
        };
        (self.on_progress)(shown, None);
        let give_up = |cause: &io::Error| {
            if !self.has_failed.swap(true, Ordering::Relaxed) {
                self.notes.add(format!("gave up on the debuginfod server {}: {cause}", self.shown_url()));
            }
        };
        outcome.inspect_err(give_up).ok()
    }

    fn receive(&self, body: ureq::Body, shown: &str) -> io::Result<(Bytes, Draft)> {
        let total = body.content_length();
        if total.is_some_and(|total| total > MAX_DOWNLOAD) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let (mut body, mut draft) = (body.into_reader(), Limited { out: Draft::new()?, room: MAX_DOWNLOAD });
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = body.read(&mut buffer)? {
            draft.write_all(&buffer[..length])?;
            (self.on_progress)(shown, Some(Progress { done: MAX_DOWNLOAD - draft.room, total }));
        }
        Ok((draft.out.bytes()?, draft.out))
    }
}

impl Store for Server {
    fn offers<'a>(&'a self, query: Query<'a>) -> Offers<'a> {
        Box::new(lazily(move || match query {
            Query::Build { id, wants_code: true, .. } => self.fetch(id, "executable", true),
            Query::Build { id, .. } => self.fetch(id, "debuginfo", true),
            Query::Source(id, path) if path.starts_with('/') => {
                self.fetch(id, &format!("source{}", escape(path)), false)
            }
            _ => None,
        }))
    }
}

/// Servers know an id at its own length, and old recorders pad it.
fn unpadded(id: BuildId) -> BuildId {
    super::folder::spellings(id).next().unwrap_or(id)
}

fn escape(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}
