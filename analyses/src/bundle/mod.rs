//! Decides what goes into a bundle.
