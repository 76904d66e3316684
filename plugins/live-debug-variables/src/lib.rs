//! mirpipe's live-debug-variables pass.
