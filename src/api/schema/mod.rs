//! CRDs, and the same rules for where there is no API server.
