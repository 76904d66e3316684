//! Opens one dynamic library.

use crate::logging::Forwarded;
use crate::{Error, Result};
use mirpipe_plugin_api::abi::{LoadError, Plugin};
use object::Endianness;
use object::elf::FileHeader64;
use object::read::ReadCache;
use object::read::elf::{FileHeader, ProgramHeader};
use std::ffi::c_void;
use std::fs::File;
use std::path::Path;

/// Loads the plugin at `path`, for good: its code and tables stay in use until the process ends.
pub fn open(path: &Path) -> Result<Plugin> {
    // Without a folder in the name, the dynamic loader would search the system's.
    let path = std::path::absolute(path).map_err(Error::new)?;
    check_whole(&path)?;
    // SAFETY: a library's initialisers are trusted as much as its passes are.
    let library = unsafe { libloading::Library::new(&path) }
        .map_err(|error| Error::new(std::error::Error::source(&error).unwrap_or(&error)))?;
    let library = Box::leak(Box::new(library));
    // SAFETY: the symbol is only read as an address.
    let symbol = unsafe { library.get::<*const c_void>(Plugin::SYMBOL.as_bytes()) };
    let symbol = *symbol.map_err(|_| Error::new(LoadError::Foreign))?;
    // SAFETY: this is the symbol, and the library was leaked.
    unsafe { Plugin::from_symbol::<Forwarded>(symbol) }.map_err(Error::new)
}

/// The dynamic loader maps a file without looking at its length, and dies of SIGBUS past its end.
fn check_whole(path: &Path) -> Result<()> {
    let file = File::open(path).map_err(Error::new)?;
    let length = file.metadata().map_err(Error::new)?.len();
    let data = ReadCache::new(file);
    let not_elf = |_| Error::new("it is not a 64-bit ELF shared library");
    let header = FileHeader64::<Endianness>::parse(&data).map_err(not_elf)?;
    let endian = header.endian().map_err(not_elf)?;
    let inside = |(start, size): (u64, u64)| start.saturating_add(size) <= length;
    let sections = u64::from(header.e_shnum(endian)) * u64::from(header.e_shentsize(endian));
    let whole = inside((header.e_shoff(endian), sections))
        && header
            .program_headers(endian, &data)
            .is_ok_and(|segments| segments.iter().all(|each| inside(each.file_range(endian))));
    if whole { Ok(()) } else { Err(Error::new("the file is truncated")) }
}
