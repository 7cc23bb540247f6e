//! The terminal browser that `report` opens.
