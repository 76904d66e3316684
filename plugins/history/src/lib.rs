//! mirpipe's history pass.
