//! Has the machine's TPM sign for a registration.
//!
//! The key is a primary one of the endorsement hierarchy, which the TPM derives anew from its seed
//! whenever it is asked. So nothing is stored in the TPM, and nothing in it is changed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::thread;
use std::time::Duration;

use ironwake_wire::TpmProof;
use ring::digest::{SHA256, digest};
use tpm2_protocol::basic::{TpmHandle, TpmUint32};
use tpm2_protocol::constant::TPM_MAX_COMMAND_SIZE;
use tpm2_protocol::data::{
    Tpm2bDigest, Tpm2bEccParameter, Tpm2bPublic, TpmAlgId, TpmEccCurve, TpmRc, TpmRcBase, TpmRh,
    TpmSt, TpmaObject, TpmsAuthCommand, TpmsEccParms, TpmsEccPoint, TpmsSchemeHash, TpmtEccScheme,
    TpmtKdfScheme, TpmtPublic, TpmtSigScheme, TpmtSymDefObject, TpmtTkHashcheck, TpmuAsymScheme,
    TpmuPublicId, TpmuPublicIdView, TpmuPublicParms, TpmuSigScheme, TpmuSymKeyBits, TpmuSymMode,
};
use tpm2_protocol::frame::{
    TpmCreatePrimaryCommand, TpmFrame, TpmResponse, TpmSignCommand, tpm_marshal_command,
};
use tpm2_protocol::{TpmError, TpmField, TpmWriter};

use crate::console::say;

/// The kernel's resource manager, which only a TPM 2.0 has. It unloads the key when it is closed.
const DEVICE: &str = "/dev/tpmrm0";
const COORDINATE_BYTES: usize = 32;
/// Begins an uncompressed point.
const UNCOMPRESSED: u8 = 4;
const HASH: TpmsSchemeHash = TpmsSchemeHash {
    hash_alg: TpmAlgId::Sha256,
};
const ATTEMPTS: u32 = 20;
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its answer cannot be read: {0}")]
    Protocol(#[from] TpmError),
    #[error("it refuses with {0}")]
    Refused(String),
    #[error("it has made another kind of key")]
    OtherKind,
}

/// None for a machine with no TPM 2.0, or with one that does not serve, as the console then says.
pub fn proof(token: &str) -> Option<TpmProof> {
    let device = File::options().read(true).write(true).open(DEVICE).ok()?;
    (sign(device, token))
        .inspect_err(|error| say(format_args!("going on without the TPM: {error}")))
        .ok()
}

pub fn sign(mut tpm: impl Read + Write, token: &str) -> Result<TpmProof, Error> {
    let create = TpmCreatePrimaryCommand {
        handles: [TpmHandle::new(TpmRh::Endorsement as u32)],
        in_sensitive: Default::default(),
        in_public: Tpm2bPublic { inner: template() },
        outside_info: Default::default(),
        creation_pcr: Default::default(),
    };
    let answer = call(&mut tpm, &create)?;
    let (handle, rest) = TpmHandle::cast_prefix_field(&answer)?;
    let (public, _) = Tpm2bPublic::cast_prefix_field(parameters(rest)?)?;
    let TpmuPublicIdView::Ecc(point) = public.inner()?.unique else {
        return Err(Error::OtherKind);
    };
    let key = [vec![UNCOMPRESSED], two_numbers(point.as_bytes())?].concat();

    let message = digest(&SHA256, TpmProof::message(token).as_bytes());
    let sign = TpmSignCommand {
        handles: [*handle],
        digest: Tpm2bDigest::try_from(message.as_ref())?,
        in_scheme: TpmtSigScheme {
            scheme: TpmAlgId::Ecdsa,
            details: TpmuSigScheme::Hash(HASH),
        },
        validation: TpmtTkHashcheck {
            tag: TpmSt::HashCheck,
            hierarchy: TpmRh::Null,
            digest: Tpm2bDigest::default(),
        },
    };
    let answer = call(&mut tpm, &sign)?;
    let (_algorithm, rest) = TpmAlgId::cast_prefix_field(parameters(&answer)?)?;
    let (_hash, signature) = TpmAlgId::cast_prefix_field(rest)?;
    Ok(TpmProof::new(&key, &two_numbers(signature)?))
}

/// The key is a function of this, so any change here makes every TPM another.
fn template() -> TpmtPublic {
    TpmtPublic {
        object_type: TpmAlgId::Ecc,
        name_alg: TpmAlgId::Sha256,
        object_attributes: TpmaObject::FIXED_TPM
            | TpmaObject::FIXED_PARENT
            | TpmaObject::SENSITIVE_DATA_ORIGIN
            | TpmaObject::USER_WITH_AUTH
            | TpmaObject::NO_DA
            | TpmaObject::SIGN_ENCRYPT,
        auth_policy: Tpm2bDigest::default(),
        parameters: TpmuPublicParms::Ecc(TpmsEccParms {
            symmetric: TpmtSymDefObject {
                algorithm: TpmAlgId::Null,
                key_bits: TpmuSymKeyBits::Null,
                mode: TpmuSymMode::Null,
            },
            scheme: TpmtEccScheme {
                scheme: TpmAlgId::Ecdsa,
                details: TpmuAsymScheme::Hash(HASH),
            },
            curve_id: TpmEccCurve::NistP256,
            kdf: TpmtKdfScheme::default(),
        }),
        unique: TpmuPublicId::Ecc(TpmsEccPoint::default()),
    }
}

/// Sends a command with the empty password, and gives the answer less its header.
fn call(tpm: &mut (impl Read + Write), command: &impl TpmFrame) -> Result<Vec<u8>, Error> {
    let password = TpmsAuthCommand {
        session_handle: TpmHandle::new(TpmRh::Pw as u32),
        ..TpmsAuthCommand::default()
    };
    let (mut request, mut answer) = ([0; TPM_MAX_COMMAND_SIZE], [0; TPM_MAX_COMMAND_SIZE]);
    let mut writer = TpmWriter::new(&mut request);
    tpm_marshal_command(command, TpmSt::Sessions, &[password], &mut writer)?;
    let mut attempts = 1..ATTEMPTS;
    loop {
        tpm.write_all(writer.as_bytes())?;
        let length = tpm.read(&mut answer)?;
        let response = TpmResponse::cast(&answer[..length])?;
        match response.rc()? {
            TpmRc::Fmt0(TpmRcBase::Success) => return Ok(response.body().to_vec()),
            // A TPM tests an algorithm when it is first used, and meanwhile asks for patience.
            TpmRc::Warn(_) if attempts.next().is_some() => thread::sleep(PAUSE),
            code => return Err(Error::Refused(code.to_string())),
        }
    }
}

/// They follow their size.
fn parameters(body: &[u8]) -> Result<&[u8], TpmError> {
    TpmUint32::cast_prefix_field(body).map(|(_, rest)| rest)
}

/// A point or a signature, with both numbers at their full length. A TPM may leave out leading zeros.
fn two_numbers(bytes: &[u8]) -> Result<Vec<u8>, TpmError> {
    let (first, rest) = Tpm2bEccParameter::cast_prefix_field(bytes)?;
    let (second, _) = Tpm2bEccParameter::cast_prefix_field(rest)?;
    let padded = |number: &[u8]| {
        let zeros = vec![0; COORDINATE_BYTES.saturating_sub(number.len())];
        [&zeros, number].concat()
    };
    Ok([padded(first.data()), padded(second.data())].concat())
}
