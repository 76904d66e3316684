//! mirpipe's target-aarch64 plugin.
