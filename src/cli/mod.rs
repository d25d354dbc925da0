//! Flags, files, threads and exit codes.
