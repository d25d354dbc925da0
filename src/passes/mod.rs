//! The passes, their table and the driver that runs them.
