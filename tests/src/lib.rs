//! mirpipe's end-to-end tests and measurements.
