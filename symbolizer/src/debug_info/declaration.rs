//! Finds the line on which a function is declared.

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, DebuggingInformationEntry, Dwarf, UnitHeader, UnitOffset, UnitRef};

use super::dwarf::Reader;

/// Real chains have two or three links. The bound ends one that loops.
const MAX_LINKS: usize = 8;

/// A copy of a function's code seldom has the line itself, but links to the entry that does.
#[derive(Default)]
pub(super) struct Declarations<'data> {
    /// The headers of the debug file and of its dwz file, in order, once a link has left its unit.
    headers: [Option<Vec<UnitHeader<Reader<'data>>>>; 2],
    /// The answers for such links, by whether they lead into the dwz file.
    foreign: HashMap<(bool, DebugInfoOffset), Option<u32>>,
}

impl<'data> Declarations<'data> {
    pub fn line(&mut self, unit: UnitRef<'_, Reader<'data>>, function: UnitOffset) -> Option<u32> {
        let entry_at = |offset| unit.entry(offset).ok();
        self.follow(unit.dwarf, false, &entry_at, function, MAX_LINKS)
    }

    fn follow(
        &mut self,
        main: &Dwarf<Reader<'data>>,
        is_in_dwz: bool,
        entry_at: &dyn Fn(UnitOffset) -> Option<DebuggingInformationEntry<Reader<'data>>>,
        offset: UnitOffset,
        links_left: usize,
    ) -> Option<u32> {
        let (entry, links_left) = (entry_at(offset)?, links_left.checked_sub(1)?);
        if let Some(line) = entry.attr_value(gimli::DW_AT_decl_line) {
            return line.udata_value()?.try_into().ok();
        }
        let target =
            match entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification))? {
                AttributeValue::UnitRef(offset) => return self.follow(main, is_in_dwz, entry_at, offset, links_left),
                // Split units each have their own offsets, which the tables here would mix up.
                _ if main.file_type != gimli::DwarfFileType::Main => return None,
                AttributeValue::DebugInfoRef(offset) => (is_in_dwz, offset),
                AttributeValue::DebugInfoRefSup(offset) => (true, offset),
                _ => return None,
            };
        self.foreign.get(&target).copied().unwrap_or_else(|| {
            let line = self.follow_into_other_unit(main, target, links_left);
            self.foreign.insert(target, line);
            line
        })
    }

    fn follow_into_other_unit(
        &mut self,
        main: &Dwarf<Reader<'data>>,
        (is_in_dwz, offset): (bool, DebugInfoOffset),
        links_left: usize,
    ) -> Option<u32> {
        let dwarf = if is_in_dwz { main.sup()? } else { main };
        let headers =
            self.headers[usize::from(is_in_dwz)].get_or_insert_with(|| dwarf.units().map_while(Result::ok).collect());
        let header = *headers[..headers.partition_point(|header| header.offset().0 <= offset.0)].last()?;
        let abbreviations = dwarf.abbreviations(&header).ok()?;
        let entry_at = |offset| header.entry(&abbreviations, offset).ok();
        self.follow(main, is_in_dwz, &entry_at, offset.to_unit_offset(&header)?, links_left)
    }
}
