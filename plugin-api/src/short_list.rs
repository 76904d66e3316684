//! A list that needs no allocation while it is short.

use crate::List;
use abi_stable::StableAbi;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

/// Like [`List`], but it holds up to `N` items in place. It dereferences to a slice.
///
/// Debug instructions and formulas are made and dropped at every step, and nearly all are short.
/// The `smallvec` crate would serve, but its layout cannot cross the plugin boundary.
#[repr(transparent)]
#[derive(Clone, StableAbi)]
pub struct ShortList<T, const N: usize>(Storage<T, N>);

/// The derived layout check needs it public, but nothing exports it.
#[repr(u8)]
#[derive(Clone, StableAbi)]
pub enum Storage<T, const N: usize> {
    Empty,
    /// The length, and the items. The places after them hold copies that mean nothing.
    Inline(u8, [T; N]),
    Allocated(List<T>),
}

impl<T: Copy, const N: usize> ShortList<T, N> {
    /// Appends an item.
    #[inline]
    pub fn push(&mut self, item: T) {
        const { assert!(0 < N && N <= u8::MAX as usize) };
        match &mut self.0 {
            Storage::Empty => self.0 = Storage::Inline(1, [item; N]),
            Storage::Inline(length, items) if usize::from(*length) < N => {
                items[usize::from(*length)] = item;
                *length += 1;
            }
            Storage::Inline(..) => self.outgrow(item),
            Storage::Allocated(items) => items.push(item),
        }
    }

    #[cold]
    fn outgrow(&mut self, item: T) {
        let mut items = Vec::with_capacity(4 * N);
        items.extend_from_slice(self);
        items.push(item);
        self.0 = Storage::Allocated(items.into());
    }

    /// Keeps at most the first `kept` items.
    #[inline]
    pub fn truncate(&mut self, kept: usize) {
        match &mut self.0 {
            Storage::Empty => {}
            Storage::Inline(length, _) => *length = kept.min((*length).into()) as u8,
            Storage::Allocated(items) => items.truncate(kept),
        }
    }

    /// Removes the last item.
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.truncate(self.len() - 1);
        Some(last)
    }
}

impl<T, const N: usize> ShortList<T, N> {
    /// Its items.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        match &self.0 {
            Storage::Empty => &[],
            Storage::Inline(length, items) => &items[..usize::from(*length).min(N)],
            Storage::Allocated(items) => items,
        }
    }
}

impl<T, const N: usize> Default for ShortList<T, N> {
    #[inline]
    fn default() -> Self {
        Self(Storage::Empty)
    }
}

impl<T, const N: usize> Deref for ShortList<T, N> {
    type Target = [T];
    #[inline]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T, const N: usize> DerefMut for ShortList<T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Storage::Empty => &mut [],
            Storage::Inline(length, items) => &mut items[..usize::from(*length).min(N)],
            Storage::Allocated(items) => items,
        }
    }
}

impl<T: Copy, const N: usize> Extend<T> for ShortList<T, N> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<T: Copy, const N: usize> FromIterator<T> for ShortList<T, N> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        list.extend(items);
        list
    }
}

impl<T: Copy, const N: usize> From<&[T]> for ShortList<T, N> {
    #[inline]
    fn from(items: &[T]) -> Self {
        if items.len() > N {
            return Self(Storage::Allocated(items.to_vec().into()));
        }
        items.iter().copied().collect()
    }
}

impl<T: Copy, const N: usize> From<Vec<T>> for ShortList<T, N> {
    fn from(items: Vec<T>) -> Self {
        if items.len() > N { Self(Storage::Allocated(items.into())) } else { items[..].into() }
    }
}

impl<'a, T, const N: usize> IntoIterator for &'a ShortList<T, N> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: fmt::Debug, const N: usize> fmt::Debug for ShortList<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl<T: PartialEq, const N: usize> PartialEq for ShortList<T, N> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl<T: Eq, const N: usize> Eq for ShortList<T, N> {}

impl<T: Hash, const N: usize> Hash for ShortList<T, N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_slice().hash(state);
    }
}

impl<T: Serialize, const N: usize> Serialize for ShortList<T, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_slice().serialize(serializer)
    }
}

impl<'de, T: Copy + Deserialize<'de>, const N: usize> Deserialize<'de> for ShortList<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Filling(Self::default()))
    }
}

struct Filling<T, const N: usize>(ShortList<T, N>);

impl<'de, T: Copy + Deserialize<'de>, const N: usize> Visitor<'de> for Filling<T, N> {
    type Value = ShortList<T, N>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self::Value, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
        }
        Ok(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_and_is_encoded_like_a_vector() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mut list, mut model) = (ShortList::<u8, 3>::default(), Vec::new());
            for _ in 0..12 {
                let number = random.u8(..6);
                match random.u8(..8) {
                    0 => assert_eq!(list.pop(), model.pop()),
                    1 => (list.truncate(number.into()), model.truncate(number.into())).0,
                    2 => (list.reverse(), model.reverse()).0,
                    _ => (list.push(number), model.push(number)).0,
                }
                assert_eq!(list.as_slice(), model);
                assert_eq!(list, model.clone().into());
                let bytes = postcard::to_stdvec(&model).unwrap();
                assert_eq!(postcard::to_stdvec(&list).unwrap(), bytes);
                assert_eq!(postcard::from_bytes(&bytes), Ok(list.clone()));
            }
        }
    }
}
