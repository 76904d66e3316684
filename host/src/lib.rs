//! The debug-info half of a compiler back end, as plugins.
