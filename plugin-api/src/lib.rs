//! The interface between mirpipe and its pass and target plugins.
