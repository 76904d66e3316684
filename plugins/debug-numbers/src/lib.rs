//! mirpipe's debug-numbers pass.
