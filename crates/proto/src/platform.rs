//! The kinds of firmware, and which of them a program is for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Bios,
    UefiAmd64,
    UefiArm64,
}

impl Platform {
    /// Given a program for another, firmware hangs or moves on without a word.
    pub fn that_runs(program: &[u8]) -> Option<Self> {
        // A far jump to the segment at which a PXE ROM loads it.
        if let [0xea, _, _, 0xc0, 0x07, ..] = program {
            return Some(Self::Bios);
        }
        let header = u32::from_le_bytes(*program.get(0x3c..)?.first_chunk()?) as usize;
        match (
            program.first_chunk()?,
            program.get(header..)?.first_chunk()?,
        ) {
            (b"MZ", b"PE\0\0\x64\x86") => Some(Self::UefiAmd64),
            (b"MZ", b"PE\0\0\x64\xaa") => Some(Self::UefiArm64),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bios => "BIOS",
            Self::UefiAmd64 => "UEFI on amd64",
            Self::UefiArm64 => "UEFI on arm64",
        }
    }
}
