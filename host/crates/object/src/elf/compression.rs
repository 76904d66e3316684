//! The contents of a section with `SHF_COMPRESSED`: a header, then a zlib or zstd stream.

use crate::Error;
use object::elf::{self, CompressionHeader64, CompressionType};
use object::{LittleEndian as LE, U32, U64, pod};
use std::io::{self, Read};

fn split(section: &[u8]) -> Result<(&CompressionHeader64<LE>, &[u8]), Error> {
    pod::from_bytes(section).map_err(|()| Error::malformed("a compressed section has no header"))
}

pub(super) fn kind(section: &[u8]) -> Result<CompressionType, Error> {
    Ok(split(section)?.0.ch_type.get(LE))
}

pub(super) fn expand(section: &[u8]) -> Result<Vec<u8>, Error> {
    let (header, stream) = split(section)?;
    let stream: Box<dyn Read> = match header.ch_type.get(LE) {
        elf::ELFCOMPRESS_ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(stream)),
        elf::ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(stream).map_err(failed)?),
        _ => return Err(Error::malformed("a section has an unknown kind of compression")),
    };
    let mut bytes = Vec::new();
    stream.take(header.ch_size.get(LE)).read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

pub(super) fn compress(kind: CompressionType, bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let header = CompressionHeader64 {
        ch_type: U32::new(LE, kind),
        ch_reserved: U32::new(LE, 0),
        ch_size: U64::new(LE, bytes.len() as u64),
        ch_addralign: U64::new(LE, 1),
    };
    let mut section = pod::bytes_of(&header).to_vec();
    if kind == elf::ELFCOMPRESS_ZSTD {
        section.extend(zstd::bulk::compress(bytes, 0).map_err(failed)?);
    } else {
        let mut stream = flate2::bufread::ZlibEncoder::new(bytes, Default::default());
        stream.read_to_end(&mut section).map_err(failed)?;
    }
    Ok(section)
}

fn failed(error: io::Error) -> Error {
    Error::Malformed(format!("a compressed section: {error}"))
}
