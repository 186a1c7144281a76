//! Classes, layers and disks.
