//! mirpipe's sdag-labels pass.
