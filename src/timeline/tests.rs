//! Folding, correlation and bounds.
