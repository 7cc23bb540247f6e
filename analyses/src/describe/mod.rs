//! What is in a recording: its header, events, record counts, build ids and symbols.
