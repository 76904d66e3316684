//! mirpipe's target-x86 plugin.
