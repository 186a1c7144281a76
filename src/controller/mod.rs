//! Observes, asks `plan`, and applies the answer.
