//! The kernel's `%p` extensions that print the bytes behind a pointer: addresses, UUIDs and bitmaps.

use std::io::Write;
use std::net::Ipv6Addr;

use perfdig_parser::Endian;

use crate::script::put::Put;
use crate::tracepoint::Field;
use crate::tracepoint::field::numbers;

const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;

/// Prints `field` as `%p` followed by `extension` does. `width` is the count of bytes or bits where one is needed.
pub(super) fn put(
    extension: &str,
    field: &Field,
    width: Option<usize>,
    payload: &[u8],
    out: &mut Vec<u8>,
) -> Option<()> {
    let (bytes, has) = (field.bytes(payload)?, |modifier| extension[1..].contains(modifier));
    match extension.as_bytes() {
        [kind @ (b'M' | b'm'), ..] => {
            let mut address: [u8; 6] = *bytes.first_chunk()?;
            if has('R') {
                address.reverse();
            }
            put_hex(
                &address,
                if *kind == b'm' {
                    ""
                } else if has('F') {
                    "-"
                } else {
                    ":"
                },
                out,
            );
        }
        [_, b'4', ..] => {
            let mut address: [u8; 4] = *bytes.first_chunk()?;
            if has('l') || has('h') && field.endian == Endian::Little {
                address.reverse();
            }
            put_ipv4(address, extension, out);
        }
        [_, b'6', ..] => put_ipv6(*bytes.first_chunk()?, extension, out),
        [_, b'S', ..] => put_socket_address(bytes, field.endian, extension, out)?,
        [b'U', ..] => put_uuid(*bytes.first_chunk()?, has('l') || has('L'), has('B') || has('L'), out),
        [b'h', ..] => {
            let separator = [('C', ":"), ('D', "-"), ('N', "")].into_iter().find(|&(modifier, _)| has(modifier));
            put_hex(&bytes[..width.unwrap_or(1).min(bytes.len())], separator.map_or(" ", |(_, mark)| mark), out);
        }
        [b'b', ..] => {
            let mut bits = bits(field, payload)?;
            bits.truncate(width.unwrap_or(usize::MAX));
            if has('l') { put_bit_list(&bits, out) } else { put_bitmask(&bits, out) }
        }
        _ => return None,
    }
    Some(())
}

pub(super) fn put_hex(bytes: &[u8], separator: &str, out: &mut Vec<u8>) {
    for (index, &byte) in bytes.iter().enumerate() {
        out.text(if index == 0 { "" } else { separator }).text(if byte < 16 { "0" } else { "" }).hex(byte.into(), 0);
    }
}

fn put_ipv4(address: [u8; 4], extension: &str, out: &mut Vec<u8>) {
    for (index, part) in address.into_iter().enumerate() {
        out.text(if index == 0 { "" } else { "." });
        out.zero_padded(part.into(), if extension.starts_with('i') { 3 } else { 0 });
    }
}

fn put_ipv6(address: [u8; 16], extension: &str, out: &mut Vec<u8>) {
    if extension.starts_with('I') && extension.contains('c') {
        // A vector takes any bytes.
        let _ = write!(out, "{}", Ipv6Addr::from(address));
        return;
    }
    for (index, group) in address.chunks(2).enumerate() {
        put_hex(group, "", out.text(if index == 0 || extension.starts_with('i') { "" } else { ":" }));
    }
}

fn put_socket_address(bytes: &[u8], endian: Endian, extension: &str, out: &mut Vec<u8>) -> Option<()> {
    let has_port = extension.contains('p');
    match endian.u16_at(bytes, 0)? {
        AF_INET => put_ipv4(*bytes.get(4..)?.first_chunk()?, extension, out),
        AF_INET6 => {
            put_ipv6(*bytes.get(8..)?.first_chunk()?, extension, out.text(if has_port { "[" } else { "" }));
            out.text(if has_port { "]" } else { "" });
        }
        _ => {
            out.text("(einval)");
            return Some(());
        }
    }
    if has_port {
        out.text(":").decimal(Endian::Big.u16_at(bytes, 2)?, 0);
    }
    Some(())
}

fn put_uuid(mut bytes: [u8; 16], is_little_endian: bool, is_upper_case: bool, out: &mut Vec<u8>) {
    let start = out.len();
    for (index, group) in [0..4, 4..6, 6..8, 8..10, 10..16].into_iter().enumerate() {
        if is_little_endian && index < 3 {
            bytes[group.clone()].reverse();
        }
        put_hex(&bytes[group], "", out.text(if index == 0 { "" } else { "-" }));
    }
    if is_upper_case {
        out[start..].make_ascii_uppercase();
    }
}

/// The bits of a bitmap, lowest first.
pub(super) fn bits(field: &Field, payload: &[u8]) -> Option<Vec<bool>> {
    let (words, width) = (numbers(field.bytes(payload)?, field.element, field.endian), 8 * field.element.size);
    Some(words.flat_map(|word| (0..width).map(move |bit| word >> bit & 1 != 0)).collect())
}

/// As in `00000000,0000000f`.
pub(super) fn put_bitmask(bits: &[bool], out: &mut Vec<u8>) {
    for (index, group) in bits.chunks(32).rev().enumerate() {
        out.text(if index == 0 { "" } else { "," });
        for nibble in group.chunks(4).rev() {
            out.hex(nibble.iter().rfold(0, |value, &bit| value << 1 | u64::from(bit)), 0);
        }
    }
}

/// As in `0-3,8`.
pub(super) fn put_bit_list(bits: &[bool], out: &mut Vec<u8>) {
    let (mut first, mut before) = (0, "");
    for run in bits.chunk_by(|left, right| left == right) {
        if run[0] {
            out.text(std::mem::replace(&mut before, ",")).decimal(first as u64, 0);
            if run.len() > 1 {
                out.text("-").decimal((first + run.len() - 1) as u64, 0);
            }
        }
        first += run.len();
    }
}
