//! `manifest.json`, as `docs/bundles.md` describes it.

use std::io;

use perfdig_parser::side::Inode;
use serde::{Deserialize, Serialize};

use crate::locate::{Pin, Role};

pub(super) const NAME: &str = "manifest.json";
const FORMAT: &str = "perfdig-bundle";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Heading {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(flatten)]
    heading: Heading,
    /// The members that make up the recording.
    #[serde(default)]
    pub recording: Vec<String>,
    pub files: Vec<File>,
}

impl Manifest {
    pub fn new(recording: Vec<String>, files: Vec<File>) -> Self {
        Self { heading: Heading { format: FORMAT.into(), version: VERSION }, recording, files }
    }

    pub fn parse(text: &[u8]) -> io::Result<Self> {
        let damaged = |cause| io::Error::other(format!("not a bundle, or its manifest is damaged: {cause}"));
        match serde_json::from_slice(text).map_err(damaged)? {
            Heading { format, .. } if format != FORMAT => Err(io::Error::other("a zip file, but not a bundle")),
            Heading { version: VERSION, .. } => serde_json::from_slice(text).map_err(damaged),
            Heading { version, .. } => {
                Err(io::Error::other(format!("a bundle of version {version}, which needs a newer perfdig")))
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub member: String,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    pub paths: Vec<RecordedPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<WrittenPin>,
}

/// Text, or a list of bytes for a path that is not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum RecordedPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Vec<u8>> for RecordedPath {
    fn from(path: Vec<u8>) -> Self {
        String::from_utf8(path).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl From<RecordedPath> for Vec<u8> {
    fn from(path: RecordedPath) -> Self {
        match path {
            RecordedPath::Text(text) => text.into(),
            RecordedPath::Bytes(bytes) => bytes,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct WrittenPin {
    path: RecordedPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    inode: Option<(u32, u32, u64, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    guest: Option<i32>,
    verified: bool,
}

impl From<Pin> for WrittenPin {
    fn from(Pin { path, inode, guest, is_verified }: Pin) -> Self {
        let inode = inode.map(|inode| (inode.major, inode.minor, inode.number, inode.generation));
        Self { path: path.into(), inode, guest, verified: is_verified }
    }
}

impl From<WrittenPin> for Pin {
    fn from(WrittenPin { path, inode, guest, verified }: WrittenPin) -> Self {
        let inode = inode.map(|(major, minor, number, generation)| Inode { major, minor, number, generation });
        Self { path: path.into(), inode, guest, is_verified: verified }
    }
}
