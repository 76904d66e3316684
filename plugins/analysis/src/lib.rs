//! Algorithms that mirpipe's passes share.
