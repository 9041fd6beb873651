//! The machine's own AWS credentials, in the place of a default profile that cannot be used.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use dally_format::error::Error;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};

/// If the machine has none, the profile was probably meant, and so the error says what is wrong with it.
#[derive(Debug)]
pub(crate) struct InstanceRole {
    provider: AwsCredentialProvider,
    profile_fault: String,
}

impl InstanceRole {
    pub fn new(provider: AwsCredentialProvider, profile_fault: &Error) -> Self {
        Self { provider, profile_fault: profile_fault.to_string() }
    }
}

#[async_trait]
impl CredentialProvider for InstanceRole {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.provider.get_credential().await.map_err(|cause| {
            let source = Box::new(NoRole { profile_fault: self.profile_fault.clone(), cause });
            object_store::Error::Generic { store: "S3", source }
        })
    }
}

#[derive(Debug)]
struct NoRole {
    profile_fault: String,
    cause: object_store::Error,
}

impl fmt::Display for NoRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; and the instance metadata service gave no keys", self.profile_fault)
    }
}

impl std::error::Error for NoRole {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}
