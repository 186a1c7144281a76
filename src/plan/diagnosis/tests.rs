//! Each place where a boot can stop.
