//! LEB128 numbers in length-prefixed messages. `cpp/wire.h` is the other side.

use crate::Error;
use mirpipe_plugin_api::ShortList;
use std::io::{self, Read};

/// What reading gives. Every number is one, so the error is boxed to keep it in registers.
pub type Result<T> = std::result::Result<T, Box<Error>>;

/// The version of the protocol.
pub const VERSION: u64 = 2;

/// The next message of `stream`, or `None` if the stream ends first.
pub fn receive(stream: &mut impl Read) -> Option<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).ok()?;
    let length = u32::from_le_bytes(length) as usize;
    // The length is only a claim, so most of the memory waits for the bytes.
    let mut message = Vec::with_capacity(length.min(1 << 20));
    stream.take(length as u64).read_to_end(&mut message).ok()?;
    (message.len() == length).then_some(message)
}

/// Reads one message. A function is mostly small numbers, so calls would cost more than the work.
pub struct Reader<'a> {
    rest: &'a [u8],
    length: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, length: bytes.len() }
    }

    #[cold]
    pub fn malformed<T>(&self, what: &'static str) -> Result<T> {
        Err(Box::new(Error::Malformed { offset: self.length - self.rest.len(), what }))
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        match *self.rest {
            [only @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Ok(only.into())
            }
            [low, high @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
            }
            _ => self.long_number(),
        }
    }

    #[inline(never)]
    fn long_number(&mut self) -> Result<u64> {
        let (mut value, mut shift) = (0, 0);
        while let Some(&byte) = self.rest.split_off_first().filter(|_| shift < 64) {
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
        self.malformed("a number does not end")
    }

    #[inline(always)]
    pub fn small<T: TryFrom<u64>>(&mut self) -> Result<T> {
        T::try_from(self.number()?).or_else(|_| self.malformed("a number is too large"))
    }

    pub fn integer(&mut self) -> Result<i64> {
        let value = self.number()?;
        Ok((value >> 1) as i64 ^ -((value & 1) as i64))
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    /// One of `choices`, by position.
    pub fn choice<T: Copy>(&mut self, choices: &[T]) -> Result<T> {
        let found = choices.get(self.small::<usize>()?);
        found.map_or_else(|| self.malformed("an unknown kind"), |&choice| Ok(choice))
    }

    /// An index below `limit`, or `u32::MAX` for none.
    #[inline(always)]
    pub fn optional_id(&mut self, limit: usize) -> Result<u32> {
        let shifted: u32 = self.small()?;
        if shifted as usize > limit {
            return self.malformed("an id is out of range");
        }
        Ok(shifted.wrapping_sub(1))
    }

    /// An index below `limit`.
    #[inline(always)]
    pub fn id(&mut self, limit: usize) -> Result<u32> {
        match self.optional_id(limit)? {
            u32::MAX => self.malformed("an id is missing"),
            id => Ok(id),
        }
    }

    /// A number of things that each take at least a byte, which makes it safe to allocate for.
    #[inline(always)]
    pub fn count(&mut self) -> Result<usize> {
        match self.small()? {
            count if count <= self.rest.len() => Ok(count),
            _ => self.malformed("a count exceeds the message"),
        }
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        Ok(self.rest.split_off(..length).unwrap_or_default())
    }

    /// Text. LLVM's names are any bytes; those that are not UTF-8 become `\XX`, as in its IR.
    pub fn text(&mut self) -> Result<String> {
        let bytes = self.bytes()?;
        if let Ok(text) = str::from_utf8(bytes) {
            return Ok(text.into());
        }
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:02X}")));
        }
        Ok(text)
    }

    /// A count, then that many items.
    #[inline]
    pub fn list<T, L: From<Vec<T>>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<L> {
        let count = self.count()?;
        let mut items = Vec::with_capacity(count);
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items.into())
    }

    /// Like [`Self::list`].
    #[inline]
    pub fn short_list<T: Copy, const N: usize>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<ShortList<T, N>> {
        let mut items = ShortList::default();
        for _ in 0..self.count()? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { self.malformed("bytes are left over") }
    }
}

/// Builds one message.
pub struct Writer(Vec<u8>);

impl Writer {
    pub fn new() -> Self {
        Self(vec![0; 4])
    }

    #[inline]
    pub fn number(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    pub fn integer(&mut self, value: i64) {
        self.number(((value << 1) ^ (value >> 63)) as u64);
    }

    pub fn id(&mut self, id: u32) {
        self.number(id.wrapping_add(1));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    pub fn send(mut self, stream: &mut impl io::Write) -> crate::Result<()> {
        let too_long = Error::Malformed { offset: 0, what: "the answer is too large to send" };
        let length = u32::try_from(self.0.len() - 4).or(Err(too_long))?;
        self.0[..4].copy_from_slice(&length.to_le_bytes());
        stream.write_all(&self.0).map_err(|_| Error::Closed)
    }
}
