//! mirpipe's live-debug-values pass.
