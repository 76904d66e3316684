//! Appending bytes and LEB128 numbers, which sections and expressions share.

use gimli::leb128::write::Leb128;

/// Bytes that grow at their end.
pub(crate) trait Append {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    fn uleb(&mut self, value: u64) -> &mut Self {
        self.raw(Leb128::unsigned(value).bytes())
    }

    fn sleb(&mut self, value: i64) -> &mut Self {
        self.raw(Leb128::signed(value).bytes())
    }
}
