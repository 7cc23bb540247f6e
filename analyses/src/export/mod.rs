//! The profile in other tools' formats.
