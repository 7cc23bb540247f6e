//! Writes the page, with its data compressed. The reader is `web/page/unpack.js`.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use serde::Serialize;

use crate::visual::markup::{FLAME_STYLE, escape, script, web_files};

/// The browser itself then refuses any request.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// The position of a list of numbers among the page's [`Columns`].
#[derive(Clone, Copy, Serialize)]
pub(super) struct Column(usize);

/// Long lists of numbers, which JSON would make large and slow to read.
#[derive(Default)]
pub(in crate::visual) struct Columns(Vec<Vec<u8>>);

impl Columns {
    /// Stores numbers as LEB128.
    pub(super) fn add(&mut self, numbers: impl IntoIterator<Item = impl Into<u64>>) -> Column {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| prost::encoding::encode_varint(number.into(), &mut bytes));
        self.0.push(bytes);
        Column(self.0.len() - 1)
    }
}

fn pack(bytes: &[u8]) -> io::Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(5));
    encoder.write_all(bytes)?;
    Ok(STANDARD.encode(encoder.finish()?))
}

pub(in crate::visual) fn write_html(
    title: &str,
    data: &impl Serialize,
    Columns(mut parts): Columns,
    out: &mut impl Write,
) -> io::Result<()> {
    parts.push(serde_json::to_vec(data)?);
    let parts: Vec<String> = parts.par_iter().with_max_len(1).map(|part| pack(part)).collect::<io::Result<_>>()?;
    let style = web_files!["page/timeline.css", "page/tables.css", "page/page.css"].concat();
    let [body] = web_files!["page/body.html"];
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">
<link rel="icon" href="data:,">
<title>{} · perfdig</title>
<style>
{FLAME_STYLE}{style}</style>
</head>
<body>
{body}"#,
        escape(title)
    )?;
    parts.iter().try_for_each(|part| writeln!(out, r#"<script type="text/plain" class="part">{part}</script>"#))?;
    let modules = web_files![
        "page/unpack.js",
        "page/canvas.js",
        "page/sums.js",
        "page/table.js",
        "page/timeline.js",
        "page/listing.js",
        "page/profile-view.js",
        "page/diff-view.js",
        "page/detail.js",
        "page/header.js",
        "page/page.js",
        "page/main.js",
    ];
    writeln!(out, "<script>\n{}\n</script>\n</body>\n</html>", script(&modules))
}
