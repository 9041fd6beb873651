//! A store's settings, from the caller's options and from the environment.

use std::env;
use std::str::FromStr;

use dally_format::error::{Error, Result, invalid};
use object_store::RetryConfig;
use object_store::aws::AmazonS3ConfigKey as S3;
use object_store::azure::AzureConfigKey as Azure;
use object_store::gcp::GoogleConfigKey as Google;

use crate::StoreOptions;
use crate::client::Service;
use crate::profile::ProfileFiles;
use crate::reading::{CONCURRENCY, MAX_GAP};

const RETRIES: &str = "max_retries";
const PROFILE: &str = "profile";
pub(crate) const PART_SIZE: &str = "part_size";
pub(crate) const PART_SIZE_VARIABLE: &str = "DALLY_PART_SIZE";

/// Keys and values, of which a later one overrides an earlier.
pub(crate) type Pairs<K> = Vec<(K, String)>;

/// The keys of one service that decide who signs a request.
struct Credentials<K: 'static> {
    /// Each of these says who that is.
    identities: &'static [K],
    /// These only complete an identity, or choose among several.
    others: &'static [K],
}

const S3_CREDENTIALS: Credentials<S3> = Credentials {
    identities: &[
        S3::AccessKeyId,
        S3::WebIdentityTokenFile,
        S3::ContainerCredentialsRelativeUri,
        S3::ContainerCredentialsFullUri,
    ],
    others: &[S3::SecretAccessKey, S3::Token, S3::SkipSignature],
};

const GOOGLE_CREDENTIALS: Credentials<Google> = Credentials {
    identities: &[
        Google::ServiceAccount,
        Google::ServiceAccountKey,
        Google::ApplicationCredentials,
        Google::BearerToken,
    ],
    others: &[Google::SkipSignature],
};

const AZURE_CREDENTIALS: Credentials<Azure> = Credentials {
    identities: &[
        Azure::AccessKey,
        Azure::SasKey,
        Azure::Token,
        Azure::ClientSecret,
        Azure::FederatedTokenFile,
        Azure::FabricSessionToken,
    ],
    others: &[Azure::UseAzureCli, Azure::CredentialType, Azure::SkipSignature],
};

impl<K: PartialEq> Credentials<K> {
    fn has_identity(&self, pairs: &Pairs<K>) -> bool {
        pairs.iter().any(|(key, value)| self.identities.contains(key) && !value.is_empty())
    }

    fn remove_from(&self, pairs: &mut Pairs<K>) {
        pairs.retain(|(key, _)| !self.identities.contains(key) && !self.others.contains(key));
    }
}

/// As the `object_store` crate reads a switch.
pub(crate) fn is_on(value: &str) -> bool {
    ["1", "true", "on", "yes", "y"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn last<K: PartialEq<Q>, Q>(pairs: &Pairs<K>, wanted: Q) -> Option<&str> {
    pairs.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| value.as_str())
}

/// Those of `pairs` that one kind of store knows.
fn known<K: FromStr>(pairs: &Pairs<String>) -> Pairs<K> {
    let parse = |(key, value): &(String, String)| {
        Some((key.to_ascii_lowercase().parse().ok()?, value.clone()))
    };
    pairs.iter().filter_map(parse).collect()
}

/// As they were when a URL was parsed, so that new credentials get a new client.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Settings {
    options: Pairs<String>,
    environment: Pairs<String>,
    profile_files: Option<ProfileFiles>,
}

impl Settings {
    pub fn new(service: Service, options: &StoreOptions) -> Result<Self> {
        let is_known = |key: &str| {
            [RETRIES, PROFILE, PART_SIZE, MAX_GAP.0, CONCURRENCY.0].contains(&key)
                || key.parse::<S3>().is_ok()
                || key.parse::<Google>().is_ok()
                || key.parse::<Azure>().is_ok()
        };
        if let Some((key, _)) = options.settings.iter().find(|(key, _)| !is_known(key)) {
            return Err(invalid(format!("no store has a setting {key:?}")));
        }
        let is_used = |name: &str| match service {
            _ if [PART_SIZE_VARIABLE, MAX_GAP.1, CONCURRENCY.1].contains(&name) => true,
            Service::S3 => name.starts_with("AWS_"),
            Service::Google => name.starts_with("GOOGLE_") || name == "SERVICE_ACCOUNT",
            Service::Azure => name.starts_with("AZURE_") || name == "IDENTITY_ENDPOINT",
            Service::Http => false,
        };
        let mut environment: Pairs<String> = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, value)| is_used(name) && !value.is_empty())
            .collect();
        // It gives way to `GOOGLE_SERVICE_ACCOUNT`.
        environment.sort_by_key(|(name, _)| name != "SERVICE_ACCOUNT");
        let profile_files = (service == Service::S3).then(ProfileFiles::find);
        Ok(Self { options: options.settings.clone(), environment, profile_files })
    }

    /// One of Dally's own settings.
    pub fn own(&self, key: &str, variable: &str) -> Option<&str> {
        last(&self.options, key).or(last(&self.environment, variable))
    }

    pub fn retry(&self) -> Result<RetryConfig> {
        let mut retry = RetryConfig::default();
        let attempts = last(&self.environment, "AWS_MAX_ATTEMPTS");
        if let Some(attempts) = attempts.and_then(|text| text.parse::<usize>().ok()) {
            retry.max_retries = attempts.saturating_sub(1);
        }
        if let Some(text) = last(&self.options, RETRIES) {
            let wrong = |_| invalid(format!("{RETRIES} must be a whole number, not {text:?}"));
            retry.max_retries = text.parse().map_err(wrong)?;
        }
        Ok(retry)
    }

    /// The options, after the environment. If they say who signs, none of its credentials remain:
    /// the client would mix the two, or prefer the environment's.
    fn merged<K: FromStr + PartialEq>(
        &self,
        options: Pairs<K>,
        credentials: &Credentials<K>,
        is_chosen_otherwise: bool,
    ) -> Pairs<K> {
        let mut pairs = known(&self.environment);
        if is_chosen_otherwise || credentials.has_identity(&options) {
            credentials.remove_from(&mut pairs);
        }
        pairs.extend(options);
        pairs
    }

    /// With the reason why the default profile was passed over, if it was. Nobody asked for that
    /// one, so it must not stand in the way of an instance role.
    pub fn s3(&self) -> Result<(Pairs<S3>, Option<Error>)> {
        let mut options = known(&self.options);
        // `AWS_ENDPOINT_URL_S3` would otherwise outrank the caller's endpoint.
        for (key, _) in options.iter_mut().filter(|(key, _)| *key == S3::Endpoint) {
            *key = S3::S3Endpoint;
        }
        let profile = last(&self.options, PROFILE);
        let mut pairs = self.merged(options, &S3_CREDENTIALS, profile.is_some());
        let is_settled = S3_CREDENTIALS.has_identity(&pairs)
            || last(&pairs, S3::SecretAccessKey).is_some()
            || last(&pairs, S3::SkipSignature).is_some_and(is_on);
        if let Some(files) = self.profile_files.as_ref().filter(|_| !is_settled) {
            let name = profile.or(last(&self.environment, "AWS_PROFILE"));
            let mut from_profile = match files.read(name) {
                Err(reason) if name.is_none() => return Ok((pairs, Some(reason))),
                read => read?,
            };
            if name.is_some() || S3_CREDENTIALS.has_identity(&from_profile) {
                S3_CREDENTIALS.remove_from(&mut pairs);
                from_profile.retain(|(key, _)| last(&pairs, *key).is_none());
                pairs.extend(from_profile);
            }
        }
        Ok((pairs, None))
    }

    pub fn google(&self) -> Pairs<Google> {
        self.merged(known(&self.options), &GOOGLE_CREDENTIALS, false)
    }

    pub fn azure(&self) -> Pairs<Azure> {
        let options = known(&self.options);
        let uses_cli = last(&options, Azure::UseAzureCli).is_some_and(is_on);
        self.merged(options, &AZURE_CREDENTIALS, uses_cli)
    }

    pub fn web(&self) -> Pairs<object_store::ClientConfigKey> {
        known(&self.options)
    }
}
