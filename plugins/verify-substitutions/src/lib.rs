//! mirpipe's verify-substitutions pass.
