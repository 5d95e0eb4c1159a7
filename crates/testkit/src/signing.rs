//! Terraform demands an OpenPGP signature on a provider's checksums. A throwaway key will do.

use anyhow::Result;
use pgp::{
    composed::{
        ArmorOptions, DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey,
        SignedSecretKey,
    },
    crypto::hash::HashAlgorithm,
    ser::Serialize,
    types::Password,
};

pub struct Signer {
    key: SignedSecretKey,
    pub public_key: String,
}

impl Signer {
    pub fn generate() -> Result<Self> {
        let mut parameters = SecretKeyParamsBuilder::default();
        parameters
            .key_type(KeyType::Ed25519Legacy)
            .can_certify(true)
            .can_sign(true)
            .primary_user_id("Loopback registry".into());
        let key = parameters.build()?.generate(rand::thread_rng())?;
        Ok(Self {
            public_key: SignedPublicKey::from(key.clone())
                .to_armored_string(ArmorOptions::default())?,
            key,
        })
    }

    /// A binary detached signature; the engines reject an armoured one.
    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>> {
        let signature = DetachedSignature::sign_binary_data(
            rand::thread_rng(),
            &self.key.primary_key,
            &Password::empty(),
            HashAlgorithm::Sha256,
            data,
        )?;
        Ok(signature.to_bytes()?)
    }
}
