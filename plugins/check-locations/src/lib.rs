//! mirpipe's check-locations pass.
