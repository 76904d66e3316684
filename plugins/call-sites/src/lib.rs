//! mirpipe's call-sites pass.
