//! The `field:` lines of a tracepoint's format, which say where each value is in a payload.

/// One field of a tracepoint, as its format declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Such as `prev_pid`.
    pub name: String,
    /// The C type of the value, or of an array's elements, such as `unsigned long` or `const char *`.
    pub c_type: String,
    /// Counted from the payload's first byte.
    pub offset: u32,
    /// The bytes that it takes there. Trust this over `c_type`.
    pub size: u32,
    /// Whether numbers have a sign.
    pub signed: bool,
    /// What those bytes are.
    pub shape: Shape,
}

/// How a field holds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One value.
    Scalar,
    /// Elements in place. With a size of 0 they run to the payload's end.
    Array {
        /// How many, if the format gives a plain number.
        length: Option<u32>,
    },
    /// `__data_loc`: a word whose low half is the elements' offset in the payload, and whose high half is their size.
    DataLocation,
    /// `__rel_loc`: the same, with the offset counted from the end of that word.
    RelativeLocation,
}

impl Field {
    /// Reads a line such as `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(';').map(str::trim);
        let first = parts.next()?;
        let declaration = first.strip_prefix("field:").or_else(|| first.strip_prefix("field special:"))?;
        let number = |key| parts.clone().find_map(|part| part.strip_prefix(key)?.trim().parse::<u32>().ok());
        let (name, c_type, shape) = split_declaration(declaration.trim())?;
        // Old kernels do not say.
        let looks_signed = || !c_type.starts_with('u') && !c_type.starts_with("__u") && !c_type.ends_with('*');
        let signed = number("signed:").map_or_else(looks_signed, |signed| signed != 0);
        let (offset, size) = (number("offset:")?, number("size:")?);
        Some(Self { name: name.to_owned(), c_type: c_type.to_owned(), offset, size, signed, shape })
    }

    /// Whether all tracepoints have it.
    pub fn is_common(&self) -> bool {
        self.name.starts_with("common_")
    }
}

/// The name, the type and the shape in `char comm[16]` or `__data_loc char[] name`.
fn split_declaration(declaration: &str) -> Option<(&str, &str, Shape)> {
    let (declaration, mut shape) = match declaration.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((before, length)) => (before.trim_end(), Shape::Array { length: length.trim().parse().ok() }),
        None => (declaration, Shape::Scalar),
    };
    let mut c_type = declaration.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
    let name = Some(&declaration[c_type.len()..]).filter(|name| !name.is_empty())?;
    for (prefix, located) in [("__data_loc", Shape::DataLocation), ("__rel_loc", Shape::RelativeLocation)] {
        if let Some(rest) = c_type.strip_prefix(prefix) {
            (c_type, shape) = (rest, located);
        }
    }
    if let Some(element) = c_type.trim_end().strip_suffix("[]") {
        c_type = element;
        if shape == Shape::Scalar {
            shape = Shape::Array { length: None };
        }
    }
    Some((name, c_type.trim(), shape))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_give_name_type_and_shape() {
        for (declaration, name, c_type, shape) in [
            ("unsigned long ip", "ip", "unsigned long", Shape::Scalar),
            ("const char * name", "name", "const char *", Shape::Scalar),
            ("void *ptr", "ptr", "void *", Shape::Scalar),
            ("char comm[16]", "comm", "char", Shape::Array { length: Some(16) }),
            ("__u8 addr[sizeof(struct in6_addr)]", "addr", "__u8", Shape::Array { length: None }),
            ("__data_loc char[] path", "path", "char", Shape::DataLocation),
            ("__data_loc cpumask_t mask", "mask", "cpumask_t", Shape::DataLocation),
            ("__rel_loc u32[] ids", "ids", "u32", Shape::RelativeLocation),
        ] {
            let field = Field::parse(&format!("\tfield:{declaration};\toffset:8;\tsize:4;\tsigned:1;")).unwrap();
            assert_eq!((&*field.name, &*field.c_type, field.shape), (name, c_type, shape), "{declaration}");
            assert_eq!((field.offset, field.size, field.signed), (8, 4, true));
        }
    }
}
