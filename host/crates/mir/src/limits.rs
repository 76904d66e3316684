//! The limits that keep time and memory in proportion to the input.

/// The size of a file, in bytes.
pub const MAX_FILE_BYTES: usize = 1 << 30;

/// The depth of brackets, of YAML and of IR types. Chains of numbered metadata have no limit.
pub const MAX_NESTING: usize = 128;

/// The scopes, locations, variables, types and virtual registers that a file's functions may have
/// together, beyond one for each byte of the file. Inlining multiplies scopes, and a register's
/// number sizes tables, so a small file could otherwise ask for any amount of memory.
pub const SPARE_ENTITIES: usize = 1 << 20;

/// The size of a constant-pool entry whose bytes are kept.
pub const MAX_CONSTANT_BYTES: usize = 1024;
