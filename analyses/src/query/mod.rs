//! SQL over the profile's tables.
