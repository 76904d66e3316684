//! mirpipe's text, JSON and HTML reports.
