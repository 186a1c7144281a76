//! Compares `ironwake render --base FILE --patch FILE...` with the real talosctl.

#[cfg(test)]
mod cases;
#[cfg(test)]
mod generated;
#[cfg(test)]
mod generator;
#[cfg(test)]
mod patchers;
