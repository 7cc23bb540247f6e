//! Tracing data: the formats of the recorded tracepoints.

mod field;

pub use field::{Field, Shape};

use crate::cursor::{Cursor, Endian, Malformed, Parsed, text};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

/// What the recording machine's tracefs said.
#[derive(Debug)]
pub struct TracingData {
    /// The byte order of payloads.
    pub endian: Endian,
    /// Bytes in the kernel's `long`.
    pub long_size: u8,
    /// Bytes in a page.
    pub page_size: u32,
    /// One for each tracepoint.
    pub formats: Vec<Format>,
    /// Lines that give the kernel's constant strings by address.
    pub printk_formats: String,
}

/// The description of one tracepoint.
#[derive(Debug)]
pub struct Format {
    /// The `config` of its events.
    pub id: u64,
    /// Such as `sched`.
    pub system: String,
    /// Such as `sched_switch`.
    pub name: String,
    /// Its fields, with the `common_` ones.
    pub fields: Vec<Field>,
    /// The C format string and arguments with which the kernel prints it.
    pub print_format: String,
    /// The whole `format` file.
    pub text: String,
}

impl Format {
    /// Reads the `format` file of a tracepoint in `system`.
    pub fn parse(system: &str, text: String) -> Result<Self, Malformed> {
        let (layout, print_format) = text.split_once("\nprint fmt:").unwrap_or((&text, ""));
        let value = |key| layout.lines().find_map(|line| line.strip_prefix(key)).map(str::trim).ok_or(Malformed);
        let (id, name) = (value("ID:")?.parse().map_err(|_| Malformed)?, value("name:")?.to_owned());
        let (fields, print_format) = (layout.lines().filter_map(Field::parse).collect(), print_format.trim().into());
        Ok(Self { id, system: system.to_owned(), name, fields, print_format, text })
    }

    fn read(system: &str, input: &mut Cursor<'_>) -> Parsed<Self> {
        Self::parse(system, text(input.sized64()?))
    }
}

impl TracingData {
    /// Reads the feature section, or the bytes after the record of the same name.
    pub fn parse(section: &[u8]) -> Result<Self, Malformed> {
        let mut input = Cursor::new(section.strip_prefix(MAGIC).ok_or(Malformed)?, Endian::Little);
        let _version = input.c_string()?;
        input.endian = if input.u8()? == 0 { Endian::Little } else { Endian::Big };
        let (long_size, page_size) = (input.u8()?, input.u32()?);
        for _header in ["header_page", "header_event"] {
            input.c_string()?;
            input.sized64()?;
        }
        let mut formats = input.list(|input| Format::read("ftrace", input))?;
        for _ in 0..input.u32()? {
            let system = text(input.c_string()?);
            formats.extend(input.list(|input| Format::read(&system, input))?);
        }
        let (_kallsyms, printk_formats) = (input.sized32()?, text(input.sized32()?));
        Ok(Self { endian: input.endian, long_size, page_size, formats, printk_formats })
    }

    /// The format of events whose `config` is `id`.
    pub fn format(&self, id: u64) -> Option<&Format> {
        self.formats.iter().find(|format| format.id == id)
    }
}
