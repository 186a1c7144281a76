//! Boot files on disk.
